// Writes the last good value back into its source. Only the command line does this, with the user's own rights.
import { PREFIX } from "../api/annotations/field.ts";
import { dataKindNamed } from "../api/kinds/core.ts";
import { describe, type Ref } from "../api/ref.ts";
import { quote } from "../api/text.ts";
import { UserError } from "../errors.ts";
import { hasCode } from "../kube/errors.ts";
import { keysChangedBy, planEdit, writesFor } from "../model/owned_data.ts";
import { stageAt } from "../model/staging/staging.ts";
import { recordedFor } from "../query/history.ts";
import type { Manager } from "../runtime/manager.ts";
import { refuseForClass } from "./steer.ts";

/** A field manager of its own. keywake's usual one identifies the operator, which never writes a source. */
const FIELD_MANAGER = "keywake-undo";

export interface Undo {
  /** What the undo would change. It names keys, never values. */
  summary: string;
  apply(): Promise<void>;
}

export async function planUndo(manager: Manager, ref: Ref): Promise<Undo> {
  const [name, kind] = [describe(ref), dataKindNamed(ref.kind)];
  refuseForClass(ref);
  await recordedFor(manager, ref);
  const stage = await stageAt(manager, ref);
  if (!stage) throw new UserError(`${name} has no last good value, since it has no ${PREFIX}rollout-copies: staged`);
  const { source, lastGood, phase } = stage;
  if (phase === "open") {
    throw new UserError(`The present value of ${name} is its last good one; no earlier one is kept`);
  }
  if (!lastGood) throw new UserError(`The last good value of ${name} is lost; put the old value back by hand`);
  const edit = planEdit(source, { ...source.content, entries: lastGood.content.entries }, {
    labels: {},
    annotations: {},
  });
  if (edit?.action !== "update") {
    throw new UserError(`${name} is immutable; create it again with the data of ${describe(lastGood.ref)}`);
  }
  const { writer } = source.content;
  return {
    summary:
      `This writes the last good value, of ${lastGood.record.since}, into ${name}: it ${
        keysChangedBy(edit).join(" and ")
      }.` +
      (writer ? ` If ${quote(writer)} keeps it in step with Git or a vault, correct the value there instead.` : ""),
    async apply() {
      const values = await manager.contents.values(kind, lastGood.object);
      for (const write of writesFor(ref, edit, values)) {
        await manager.api.write({ ...write, ...write.verb === "patch" && { fieldManager: FIELD_MANAGER } }).catch(
          (error) => {
            if (hasCode(error, 409)) {
              throw new UserError(`${name} has changed meanwhile; nothing was written, so try again`);
            }
            if (hasCode(error, 403)) {
              throw new UserError(`You may not patch ${name}, so nothing was written`, { cause: error });
            }
            throw error;
          },
        );
      }
    },
  };
}
