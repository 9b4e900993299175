import { DATA_KINDS } from "../../api/kinds/core.ts";
import { describe } from "../../api/ref.ts";
import { UserError } from "../../errors.ts";
import { hasCode } from "../../kube/errors.ts";
import { Tracer } from "../../query/tracer.ts";
import { steererOf, type Verb } from "../../rollout/steer.ts";
import { planUndo } from "../../rollout/undo.ts";
import { readFlags } from "../flag.ts";
import { SUBJECT_FLAGS, UNDO_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { plain } from "../render/paint.ts";
import { renderRollout } from "../render/rotation.ts";
import { notFound, withSubject } from "../subject.ts";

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
  (invocation) =>
    withSubject(invocation, async (manager, ref) => {
      const rollout = await new Tracer(manager).rollout(ref);
      if (rollout === undefined) throw notFound(ref);
      return { json: rollout, lines: renderRollout(rollout, invocation.paint) };
    }),
);

function steering(verb: Verb, description: string): Query {
  const note = "It returns once the request is stored; keywake wait follows it to the end.";
  return command(verb, description, note, (invocation) =>
    withSubject(invocation, async (manager, object) => {
      const steered = await steererOf(manager)(object, verb, "the command line").catch((error) => {
        if (!hasCode(error, 403)) throw error;
        throw new UserError(
          `This command needs to write ConfigMaps in ${manager.settings.systemNamespace}, and you may not; get that ` +
            `right, or call POST /v1/rollout/${object.kind.toLowerCase()}/${object.namespace}/${object.name}/${verb}`,
        );
      });
      if (steered === undefined) throw notFound(object);
      return { json: { object, ...steered }, lines: [steered.message] };
    }));
}

const UNDO = command(
  "undo",
  "Write the last good value back into the source",
  "It uses your own rights, and asks first. The operator itself never writes a source.",
  (invocation) => {
    const { yes } = readFlags(UNDO_FLAGS, invocation.given, {});
    return withSubject(invocation, async (manager, object) => {
      if (manager.informers.find(object) === undefined) throw notFound(object);
      const undo = await planUndo(manager, object);
      if (!yes && !/^y(es)?$/i.test((await invocation.ask?.(`${plain(undo.summary)}\nGo on? [y/N] `))?.trim() ?? "")) {
        throw new UserError("Nothing was written; answer y, or give --yes");
      }
      await undo.apply();
      const message = `${describe(object)} has its last good value again`;
      return { json: { object, changed: true, message }, lines: [message] };
    });
  },
  [SUBJECT_FLAGS, UNDO_FLAGS],
);

export const ROLLOUT: Query[] = [
  STATUS,
  steering("promote", "Send the value to every copy and consumer now, as after a leak"),
  steering("abort", "Reject the value, and put the last good one back in the staged copies"),
  steering("retry", "Try a value again that was rolled back"),
  UNDO,
];
