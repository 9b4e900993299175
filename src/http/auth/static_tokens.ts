import { createHash, timingSafeEqual } from "node:crypto";
import { parseToken } from "../../api/token.ts";
import { messageOf, UserError } from "../../errors.ts";
import { getLogger } from "../../log.ts";
import { readTextFile } from "../../text_file.ts";

const log = getLogger("http");

export class EmptyTokenFile extends UserError {}

/** Tokens that allow everything. */
export class StaticTokens {
  #lastError?: string;

  private constructor(private readonly fixed: string[], private readonly file?: string) {}

  /** Throws a `UserError` unless every source that is given holds a usable token. */
  static async load({ token, tokenFile }: { token?: string; tokenFile?: string }): Promise<StaticTokens> {
    if (tokenFile !== undefined) await readTokens(tokenFile);
    return new StaticTokens(token === undefined ? [] : [parseToken(token, "KEYWAKE_TOKEN")], tokenFile);
  }

  get configured(): boolean {
    return this.fixed.length > 0 || this.file !== undefined;
  }

  async includes(candidate: string): Promise<boolean> {
    // Digests have one length, so the comparison gives away neither a token's content nor its length.
    const wanted = digest(candidate);
    const tokens = [...this.fixed, ...await this.#fromFile()];
    return tokens.filter((token) => timingSafeEqual(digest(token), wanted)).length > 0;
  }

  /** The file is read for each request, so that a rotation or a revocation holds at once. */
  async #fromFile(): Promise<string[]> {
    if (this.file === undefined) return [];
    try {
      const tokens = await readTokens(this.file);
      this.#lastError = undefined;
      return tokens;
    } catch (error) {
      const reason = messageOf(error);
      if (reason !== this.#lastError) log.warn("Accepting no token from the token file until it is fixed", { reason });
      this.#lastError = reason;
      return [];
    }
  }
}

export async function readTokens(path: string): Promise<string[]> {
  const lines = (await readTextFile(path, "the token file")).split(/\r\n?|\n/).map((line) => line.trim());
  const tokens = lines.flatMap((line, index) =>
    line === "" || line.startsWith("#") ? [] : [parseToken(line, `Line ${index + 1} of the token file "${path}"`)]
  );
  if (tokens.length > 0) return tokens;
  throw new EmptyTokenFile(
    `The token file "${path}" holds no token; write one a line, say with "openssl rand -hex 32"`,
  );
}

function digest(token: string): Uint8Array {
  return createHash("sha256").update(token).digest();
}
