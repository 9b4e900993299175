import { UserError } from "../errors.ts";

/** Something about an object's annotations that its owner should know. */
export interface ValidationIssue {
  /**
   * `invalid`: nothing is done for the object. `doubtful`: what is valid applies, but nothing is deleted.
   * `ignored`: an annotation has no effect. `different`: it works otherwise than in the tool that it comes from.
   * `needsFlag`: an annotation asks for something that is off. `mayNeedFlag`: it would cover more with a flag.
   */
  level: "invalid" | "doubtful" | "ignored" | "different" | "needsFlag" | "mayNeedFlag";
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

/** Whether the issue earns a Warning, and not only a note in a plan. */
export function isWarning({ level }: Pick<ValidationIssue, "level">): boolean {
  return level !== "different" && level !== "mayNeedFlag";
}

export function invalid(problems: readonly string[]): ValidationIssue[] {
  return problems.map((message) => ({ level: "invalid", message }));
}
