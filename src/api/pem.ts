const BLOCK = /-----BEGIN ([A-Z ]+)-----([\s\\A-Za-z0-9+/=]+)-----END \1-----/g;

/**
 * The PEM blocks of one kind, in the standard layout. The input may be indented, on one line, or have `\n` spelled out.
 * An encrypted key is left out.
 */
export function pemBlocks(text: string, kind: "certificate" | "private key"): string[] {
  return [...text.matchAll(BLOCK)].flatMap(([, label = "", body = ""]) => {
    if (!label.endsWith(kind.toUpperCase()) || label.startsWith("ENCRYPTED")) return [];
    const lines = body.replace(/\\[rn]|\s+/g, "").replace(/.{1,64}/g, "$&\n");
    return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
  });
}
