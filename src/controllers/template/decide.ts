import { TEMPLATED } from "../../api/annotations/template.ts";
import { dataKindNamed } from "../../api/kinds/core.ts";
import { describe, keyOf, type Ref, sameRef } from "../../api/ref.ts";
import { inputsOf, SECRET_TEMPLATE, type SecretTemplate, targetOf } from "../../api/resources/secret_template.ts";
import { patchWrite } from "../../kube/api.ts";
import { type Link, recordedSources } from "../../model/lineage.ts";
import type { Outlook } from "../../model/outlook.ts";
import { isOwnedBy } from "../../model/ownership.ts";
import { asReported, PHASES, statusChange } from "../../model/status.ts";
import { idOf } from "../../model/workload/consumer.ts";
import {
  type Change,
  changing,
  type Condition,
  noted,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";

export interface Observed {
  ref: Ref;
  /** The objects recorded as this template's targets, under the present target name or an earlier one. */
  made: Link[];
  /** Absent once the SecretTemplate is deleted. */
  found?: { template: SecretTemplate; outlook: Outlook; clashes: boolean; failedWrites: ReadonlyMap<string, string> };
}

export function decide({ ref, made, found }: Observed, now: number): Result {
  const alive = made.filter(({ object }) => !object.metadata.deletionTimestamp);
  if (found === undefined) return decideGone(ref, alive);
  const { template, clashes, failedWrites, outlook: { change, failure, held, postponed } } = found;
  const target = targetOf(template);
  const existing = made.find((each) => sameRef(each.ref, target));
  // Pods may be using a former target, so it stays until its successor is there.
  const former = failure || change || !existing ? [] : alive.filter((each) => each !== existing);
  const changes = change ? [change] : former.map((each) => letGo(each, ref, isOwnedBy(each.object, template)));

  const kept = made.length > 0 ? ". The last good target stays" : "";
  const condition: Condition = failure
    ? { ...failure, message: failure.message + kept }
    : changes[0]
    ? changing(changes[0])
    : held ?? noted("Rendered", `${describe(target ?? ref)} is up to date`);
  const linked = { ...asReported(condition), awaitsChange: condition === held };
  // A target that is kept still holds the values of the inputs that it was made from, whatever the spec names now.
  const inputs = distinct([...inputsOf(template).values(), ...made.flatMap(recordedSources)]);
  const conditions: ObjectCondition[] = [
    { object: ref, ...linked, warn: failure && failure.reason !== "Terminating" ? ref : undefined },
    ...inputs.map((source) => ({ object: ref, source, ...linked })),
    ...distinct([...target ? [target] : [], ...made.map((each) => each.ref)]).map((object) => (
      { object, source: ref, ...linked, disconnected: clashes && sameRef(object, target), unsolicited: clashes }
    )),
  ];
  if (template.metadata.deletionTimestamp) return { changes: [], conditions };

  const fields = { target: [existing ?? made[0] ?? []].flat().map((each) => idOf(each.ref))[0] };
  const cause = changes[0] && failedWrites.get(keyOf(changes[0].object));
  const stated = cause ? pending("WriteFailed", cause) : condition;
  const status = statusChange(
    SECRET_TEMPLATE,
    template,
    { phase: PHASES[stated.state], condition: stated, fields },
    now,
  );
  // Read the template live first. If it was just deleted with orphaning, adopting the target would get that collected.
  const isRisky = former.length > 0 || (existing && change && !isOwnedBy(existing.object, template));
  const confirm = isRisky ? [{ kind: SECRET_TEMPLATE, object: ref }] : undefined;
  return { changes: [...changes, ...status ? [status] : []], conditions, confirm, postponed };
}

function distinct(refs: Ref[]): Ref[] {
  return [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()];
}

/**
 * Deletes a deleted template's targets, except orphaned ones. The garbage collector does too, so there is no finalizer.
 */
function decideGone(ref: Ref, made: Link[]): Result {
  const isOwned = ({ object }: Link) =>
    object.metadata.ownerReferences?.some(({ kind, name }) => kind === ref.kind && name === ref.name) ?? false;
  const changes = made.map((each) => letGo(each, ref, isOwned(each)));
  return {
    changes,
    conditions: [],
    confirm: changes.length > 0 ? [{ kind: SECRET_TEMPLATE, object: ref }] : undefined,
  };
}

function letGo({ ref: object, object: { metadata } }: Link, source: Ref, isOwned: boolean): Change {
  const kind = dataKindNamed(object.kind);
  const why = `it is no longer the target of ${describe(source)}`;
  const about = { object, source, desiredHash: `let go ${metadata.uid}` };
  if (isOwned) {
    return { ...about, action: "delete", detail: why, writes: [{ verb: "delete", kind, preconditions: metadata }] };
  }
  const writes = [patchWrite(kind, metadata, { metadata: { annotations: { [TEMPLATED]: null } } })];
  return { ...about, action: "release", detail: `${why}; its data stays`, writes };
}
