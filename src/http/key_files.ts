import { createPrivateKey, X509Certificate } from "node:crypto";
import { pemBlocks } from "../api/pem.ts";
import { messageOf, UserError } from "../errors.ts";
import type { KeyPair } from "../listener.ts";
import { getLogger } from "../log.ts";
import { readTextFile } from "../text_file.ts";
import { SYSTEM_CLOCK } from "../time.ts";

const log = getLogger("http");

/** Files are polled, since a mounted Secret changes by a symlink swap, which a file watch misses. */
const REREAD_AFTER = 2000;

/** The files of `--tls-cert-file` and `--tls-key-file`. */
export class KeyFiles {
  private constructor(private readonly certFile: string, private readonly keyFile: string, private pair: KeyPair) {}

  /** Throws a `UserError` unless the files hold a certificate and its key. */
  static async load(certFile: string, keyFile: string): Promise<KeyFiles> {
    return new KeyFiles(certFile, keyFile, await readKeyPair(certFile, keyFile));
  }

  /** Calls `use` with the pair now, and after each renewal. While the files are invalid, the last pair stays. */
  async follow(use: (pair: KeyPair) => void, signal: AbortSignal): Promise<void> {
    use(this.pair);
    let lastError: string | undefined;
    const sleep = () => SYSTEM_CLOCK.sleep(REREAD_AFTER, signal);
    for (await sleep(); !signal.aborted; await sleep()) {
      try {
        const pair = await readKeyPair(this.certFile, this.keyFile, this.pair);
        lastError = undefined;
        if (pair === this.pair) continue;
        use(pair);
        this.pair = pair;
        log.info("Serving a new certificate", { file: this.certFile });
      } catch (error) {
        const reason = messageOf(error);
        if (reason !== lastError) log.warn("Keeping the last certificate that could be read", { reason });
        lastError = reason;
      }
    }
  }
}

/** Returns `known` itself if nothing has changed. */
async function readKeyPair(certFile: string, keyFile: string, known?: KeyPair): Promise<KeyPair> {
  const cert = pemBlocks(await readTextFile(certFile, "--tls-cert-file"), "certificate").join("");
  const key = pemBlocks(await readTextFile(keyFile, "--tls-key-file"), "private key").join("");
  if (cert === known?.cert && key === known.key) return known;
  const certificate = parsed(() => new X509Certificate(cert), `--tls-cert-file "${certFile}" holds no PEM certificate`);
  const privateKey = parsed(() => createPrivateKey(key), `--tls-key-file "${keyFile}" holds no unencrypted PEM key`);
  if (certificate.checkPrivateKey(privateKey)) return { cert, key };
  throw new UserError(`The key in "${keyFile}" does not belong to the first certificate in "${certFile}"`);
}

function parsed<T>(parse: () => T, message: string): T {
  try {
    return parse();
  } catch {
    throw new UserError(message);
  }
}
