import { UserError } from "../errors.ts";

/** Something about an object's annotations that its owner should know. */
export interface ValidationIssue {
  /**
   * `invalid`: nothing is done for the object. `doubtful`: what is valid applies, but nothing is deleted.
   * `ignored`: an annotation has no effect. `different`: it works otherwise than in the tool that it comes from.
   */
  level: "invalid" | "doubtful" | "ignored" | "different";
  message: string;
}

/** Parses an annotation's value; a mistake becomes an issue that names the key. */
export function attempt<T>(
  issues: ValidationIssue[],
  level: ValidationIssue["level"],
  key: string,
  parse: () => T,
): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    issues.push({ level, message: `${key}: ${error.message}` });
  }
}

export function invalid(problems: readonly string[]): ValidationIssue[] {
  return problems.map((message) => ({ level: "invalid", message }));
}
