import { DESTINATIONS_NAME, destinationsIn, type Notice } from "../../api/annotations/notification.ts";
import { transform } from "../../api/kind.ts";
import { CONFIG_MAP, SECRET } from "../../api/kinds/core.ts";
import type { Destination } from "../../api/notifications.ts";
import type { Ref } from "../../api/ref.ts";
import { suggestion } from "../../api/suggest.ts";
import { quote } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { missingSecret } from "../../model/secret_text.ts";
import { parseContent } from "../../runtime/cache/fingerprint.ts";
import { withCluster } from "../cluster.ts";
import { readDestinations } from "../destinations.ts";
import { readFlags } from "../flag.ts";
import { NOTIFY_FLAGS, NOTIFY_TEST_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";

type Target = Pick<Destination, "name" | "type" | "secret">;

export const NOTIFY_TEST: Query = {
  name: "test",
  description: "Send a sample to each destination, whatever its filters",
  epilogue: `
Without --notify-file it takes the destinations of the installed keywake. It posts from where it runs, so run it in
keywake's pod to test that pod's route too. The exit code is 1 if any destination fails.

Examples:
  keywake notify test
  kubectl -n keywake-system exec deploy/keywake -- /keywake notify test --destination ops`,
  flags: [NOTIFY_FLAGS, NOTIFY_TEST_FLAGS],
  refusesServer: "notify test reads the destinations' Secrets, and posts from where it runs",
  async run({ given, env, paint }) {
    const inFile = await readDestinations(given, env);
    const { destination: asked } = readFlags(NOTIFY_TEST_FLAGS, given, env);
    const results = await withCluster(given, env, async ({ api, settings: { systemNamespace } }) => {
      const targets = choose(inFile ?? await installed(api, systemNamespace), asked?.toLowerCase());
      return await Promise.all(targets.map((target) => sendSample(api, systemNamespace, target)));
    });
    return {
      json: { destinations: results },
      lines: results.map(({ name, type, error }) =>
        `${name} (${type})  ${error ? `${paint("red", "Failed")}  ${error}` : paint("green", "Delivered")}`
      ),
      exitCode: results.every(({ delivered }) => delivered) ? 0 : 1,
    };
  },
};

async function installed(api: Api, namespace: string): Promise<Target[]> {
  const raw = await api.get(CONFIG_MAP, namespace, DESTINATIONS_NAME);
  return raw === undefined ? [] : destinationsIn(transform(CONFIG_MAP, raw).metadata.annotations) ?? [];
}

function choose(targets: Target[], asked: string | undefined): Target[] {
  const names = targets.map(({ name }) => name);
  if (targets.length === 0) {
    throw new UserError("There is no destination; give a file that lists some with --notify-file");
  }
  if (asked === undefined || names.includes(asked)) return targets.filter(({ name }) => name === (asked ?? name));
  throw new UserError(
    `No destination is named ${quote(asked)}; ${suggestion(asked, names, `use ${names.join(", ")}`)}`,
  );
}

async function sendSample(api: Api, namespace: string, { name, type, secret: secretName }: Target) {
  const { send } = await import("../../model/notification/send.ts");
  const secret: Ref = { kind: SECRET.kind, namespace, name: secretName };
  const notice: Notice = {
    id: `msg_${crypto.randomUUID().replaceAll("-", "")}`,
    event: "test",
    at: new Date().toISOString(),
    object: secret,
    title: "This is a test of keywake's notifications",
    cause: `Someone ran keywake notify test for the destination ${name}.`,
    next: "There is nothing to do.",
  };
  const raw = await api.get(SECRET, namespace, secretName, { whole: true });
  const { failure: error } = raw === undefined
    ? { failure: missingSecret(secret).message }
    : await send({ type, secret, data: parseContent(raw).values.data }, notice, Date.now());
  return { name, type, delivered: error === undefined, error };
}
