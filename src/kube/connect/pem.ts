import { Buffer } from "node:buffer";
import { pemBlocks } from "../../api/pem.ts";
import { UserError } from "../../errors.ts";
import { decodeText, readTextFile } from "../../text_file.ts";

/** Reads a kubeconfig's `<field>-data`, or else the file that `<field>` names. */
export async function readPem(field: string, data?: string, path?: string): Promise<string | undefined> {
  if (!data && !path) return undefined;
  const kind = field === "client-key" ? "private key" : "certificate";
  const texts = data
    ? [data, decodeText(Buffer.from(data, "base64"))]
    : [await readTextFile(path ?? "", `the ${field} file`)];
  const pem = texts.flatMap((text) => pemBlocks(text, kind)).join("");
  if (pem) return pem;
  const fault = `holds no ${kind}; it must be a whole, unencrypted PEM file`;
  throw new UserError(
    data ? `The kubeconfig's ${field}-data ${fault}, encoded once in base64` : `The ${field} file "${path}" ${fault}`,
  );
}
