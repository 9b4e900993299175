import { kindSpelled } from "../../api/kind.ts";
import { DATA_KINDS, SECRET } from "../../api/kinds/core.ts";
import { describe } from "../../api/ref.ts";
import { UserError } from "../../errors.ts";
import type { Verb } from "../../rollout/steer.ts";
import { planUndo } from "../../rollout/undo.ts";
import type { Answer } from "../answer.ts";
import { withCluster } from "../cluster.ts";
import { readFlags } from "../flag.ts";
import { SUBJECT_FLAGS, UNDO_FLAGS } from "../flags.ts";
import type { Invocation, Query } from "../query.ts";
import { plain } from "../render/paint.ts";
import { renderRollout } from "../render/rotation.ts";
import { advising } from "../rights.ts";
import { withService } from "../service/open.ts";
import { notFound, resolve, subjectOf } from "../subject.ts";

function command(
  name: string,
  description: string,
  note: string,
  run: Query["run"],
  flags: Query["flags"] = [SUBJECT_FLAGS],
): Query {
  const epilogue = `\n${note}\n\nExample:\n  keywake rollout ${name} secret/db -n platform`;
  return { name, description, epilogue, takesObject: DATA_KINDS, flags, run };
}

const STATUS = command(
  "status",
  "Show how far a source's present value has come",
  "It answers at once. To wait for the value, and for an exit code that says whether it landed, use keywake wait.",
  async (invocation) => {
    const named = subjectOf(invocation);
    const rollout = await withService(invocation, (service) => service.rollout(named));
    return { json: rollout, lines: renderRollout(rollout, invocation) };
  },
);

function steering(verb: Verb, description: string): Query {
  const note = "It returns once the request is stored; keywake wait follows it to the end.";
  return command(verb, description, note, async (invocation) => {
    const named = subjectOf(invocation);
    const steered = await withService(invocation, (service) => service.steer(named, verb));
    return { json: steered, lines: [plain(steered.message)] };
  });
}

function undo(invocation: Invocation): Promise<Answer> {
  const { given, env, ask } = invocation;
  const [named, { yes }] = [subjectOf(invocation), readFlags(UNDO_FLAGS, given, {})];
  return withCluster(given, env, async (cluster) => {
    const resources = [kindSpelled(named.kind, DATA_KINDS)?.plural ?? SECRET.plural];
    const grants = [{ verbs: ["patch"], resources, namespaces: [named.namespace ?? cluster.defaultNamespace] }];
    const advice = advising(cluster, { readsAll: true, grants });
    const manager = await cluster.manager().catch(advice);
    const object = resolve(named, manager.kinds, cluster.defaultNamespace);
    if (manager.informers.find(object) === undefined) notFound(object);
    const { summary, apply } = await planUndo(manager, object);
    if (!yes && !/^y(es)?$/i.test((await ask?.(`${plain(summary)}\nGo on? [y/N] `))?.trim() ?? "")) {
      throw new UserError("Nothing was written; answer y, or give --yes");
    }
    await apply().catch(advice);
    const message = `${describe(object)} has its last good value again`;
    return { json: { object, changed: true, message }, lines: [message] };
  });
}

const UNDO: Query = {
  ...command(
    "undo",
    "Write the last good value back into the source",
    "It uses your own rights, and asks first. The operator itself never writes a source.",
    undo,
    [SUBJECT_FLAGS, UNDO_FLAGS],
  ),
  refusesServer: "undo writes the source, which a running keywake never does; keywake rollout abort puts the last " +
    "good value back in the copies, and you can then correct the source yourself",
};

export const ROLLOUT: Query[] = [
  STATUS,
  steering("promote", "Send the value to every copy and consumer now, as after a leak"),
  steering("abort", "Reject the value, and put the last good one back in the staged copies"),
  steering("retry", "Try a value again that was rolled back"),
  UNDO,
];
