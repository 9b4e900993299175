import { run } from "./command.ts";
import { scratch } from "./scratch.ts";

export const NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];

/** A CA, and a certificate for 127.0.0.1 that it signed, all in PEM form. */
export async function makeCertificates() {
  using folder = scratch();
  const openssl = (name, ...args) =>
    run("openssl", [
      ...["req", "-x509", "-days", "2", ...NEW_KEY],
      ...["-subj", `/CN=${name} ${crypto.randomUUID()}`, "-keyout", `${name}.key`, "-out", `${name}.crt`, ...args],
    ], { cwd: folder.dir });
  await openssl("ca");
  const extensions = ["subjectAltName=IP:127.0.0.1", "basicConstraints=CA:FALSE"].flatMap((each) => ["-addext", each]);
  await openssl("leaf", "-CA", "ca.crt", "-CAkey", "ca.key", ...extensions);
  const read = (name) => Deno.readTextFileSync(`${folder.dir}/${name}`);
  return { ca: read("ca.crt"), cert: read("leaf.crt"), key: read("leaf.key") };
}

/** A certificate for 127.0.0.1 that is its own authority, as a bare `openssl req -x509` makes it. */
export async function makeSelfSigned(days = 30) {
  using folder = scratch();
  const subject = ["-days", `${days}`, "-subj", "/CN=own", "-addext", "subjectAltName=IP:127.0.0.1"];
  await run("openssl", ["req", "-x509", ...NEW_KEY, ...subject, "-keyout", "key", "-out", "crt"], { cwd: folder.dir });
  return { cert: Deno.readTextFileSync(`${folder.dir}/crt`), key: Deno.readTextFileSync(`${folder.dir}/key`) };
}
