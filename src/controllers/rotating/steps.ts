// The next move of a rotation that is under way. By this point the target matches the store.
import type { Run } from "../../api/annotations/rotating.ts";
import { formatDuration } from "../../api/duration.ts";
import { NO_STRINGS } from "../../api/object.ts";
import { abortRefusal, highestRequest, requestsOn } from "../../model/rotating/store.ts";
import { ROLLING_BACK } from "../../model/staging/conditions.ts";
import { pending } from "../../runtime/result.ts";
import { nextValues, turnsOf } from "./generate.ts";
import { presentJob, runHook } from "./hooks.ts";
import { awaitingProof, watching } from "./landing.ts";
import type { Move, Store, Valid } from "./observed.ts";
import { holds } from "./publish.ts";
import { entriesIn, type StoreEdit, writing } from "./slots.ts";

/** How long a rotation waits, in milliseconds, for a staged target's last good value to be stored. */
const KEEPER_PATIENCE = 10_000;

const PHASE_OF = {
  create: "Creating",
  announce: "Announcing",
  land: "Landing",
  overlap: "Overlapping",
  revoke: "Revoking",
  retire: "Retiring",
};

export const UNDER_WAY = Object.values(PHASE_OF);

export function phaseOf({ step, landed }: Run): string {
  return PHASE_OF[step === "land" && landed ? "overlap" : step];
}

export class Steps {
  readonly #at: string;

  constructor(
    private readonly observed: Valid,
    private readonly store: Store,
    private readonly run: Run,
    private readonly now: number,
  ) {
    this.#at = new Date(now).toISOString();
  }

  /**
   * The move that abandons the new value, if that is requested and still possible. It comes before any repair of the
   * target.
   */
  rollback(): Move | undefined {
    const { observed: { resource, target, rejection }, store, store: { record }, run } = this;
    const isSwitched = run.step === "land";
    const old = entriesIn(store, isSwitched ? "previous" : "present");
    if (abortRefusal(record, old.size > 0)) return undefined;
    const isUndone = isSwitched && target?.rotated?.number === record.number && holds(target, old);
    const rolledBack = [
      requestsOn(resource).values.abort === record.number && "It was aborted",
      isUndone && "The old value was put back into the Secret",
      run.step !== "create" && !run.landed && rejection,
    ].find((cause) => typeof cause === "string");
    if (rolledBack === undefined) return undefined;
    // Keep publishing the new key beside the old one, since pods may still sign with it until they are replaced.
    const beside = isSwitched && run.beside ? "next" : undefined;
    return this.#enter(
      "land",
      { rolledBack, beside },
      "the new value is given up",
      ({ next, present, previous }) =>
        isSwitched ? { present: previous, previous: present } : { next: NO_STRINGS, previous: next },
    );
  }

  next(): Move {
    const { observed, observed: { consumed }, store, run } = this;
    if (consumed === undefined) return { condition: pending(phaseOf(run), "keywake is reading the pods") };
    const requested = highestRequest(observed.resource);
    if (requested > Math.max(store.record.number, store.record.requested ?? 0)) {
      return this.#write({ detail: "one more rotation is requested", record: { ...store.record, requested } });
    }
    const known = new Set(store.consumed);
    if (consumed.some((input) => !known.has(input))) {
      return this.#write({
        detail: "which objects pods read",
        record: store.record,
        consumed: [...known.union(new Set(consumed))],
      });
    }
    const move = this[run.step](observed);
    if (!run.rolledBack || move.condition.state !== "Pending") return move;
    const then = observed.spec.hooks.revoke ? ", and is then revoked" : "";
    const message = `The new value is being rolled back${then}. ${run.rolledBack}. ${move.condition.message}`;
    return { ...move, condition: pending(ROLLING_BACK, message) };
  }

  private create(observed: Valid): Move {
    const { store, run, now } = this;
    const running = runHook(observed, store, { ...run, step: "create" }, now);
    if (running) return (running.condition.reason === "HookFailed" && this.#corrected()) || running;
    if (run.lost) return this.#switch();
    if (entriesIn(store, "present").size === 0) {
      return this.#end(undefined, ({ next }) => ({ present: next, next: NO_STRINGS }));
    }
    const left = observed.lacksLastGood ? Date.parse(run.since) + KEEPER_PATIENCE - now : 0;
    if (left > 0) {
      return {
        condition: pending("Creating", "It waits for the present value to be kept as the last good one"),
        requeueAfter: Math.min(left, 250),
      };
    }
    return observed.spec.announce
      ? this.#enter("announce", { beside: "next" }, "the next value is announced")
      : this.#switch();
  }

  private announce(observed: Valid): Move {
    return awaitingProof(observed, this.store, this.run) ?? this.#switch("previous");
  }

  private land(observed: Valid): Move {
    const { store, run, run: { landed }, now } = this;
    const { spec: { overlap }, target, proof: { last } } = observed;
    const writtenAt = target?.object.writtenAt ?? 0;
    const withLanding = (landed: Run["landed"], detail: string) =>
      this.#write({ detail, record: { ...store.record, run: { ...run, landed } } });
    if (
      landed && (landed.writtenAt !== writtenAt || (last && !last.output.hasLanded && last.output.obstacle.holdsOther))
    ) {
      return withLanding(undefined, "a pod may hold another value again");
    }
    const ends = landed && Date.parse(landed.at) + overlap;
    if (ends && ends > now) {
      const { probe, requeueAfter = Infinity } = watching(observed, store, false);
      const message = `No pod holds the previous value. It stays valid for ${formatDuration(overlap)}, until ${
        new Date(ends).toISOString()
      }`;
      return { condition: pending("Overlapping", message), probe, requeueAfter: Math.min(requeueAfter, ends - now) };
    }
    const awaiting = awaitingProof(observed, store, run);
    if (awaiting) return awaiting;
    if (run.lost) return this.#end(false);
    if (!landed && overlap > 0) return withLanding({ at: this.#at, writtenAt }, "no pod holds the previous value");
    return this.#enter("revoke", { beside: run.beside }, "the previous value is to be revoked");
  }

  private revoke(observed: Valid): Move {
    const { store, run, now } = this;
    const running = runHook(
      observed,
      store,
      { ...run, step: "revoke" },
      now,
      () => awaitingProof(observed, store, run),
    );
    if (running) return running;
    // The step also ends if the spec has no hook, or no longer has one.
    const revoked = presentJob(observed, store)?.complete ?? false;
    return run.beside
      ? this.#enter("retire", { revoked }, "the previous value is withdrawn", () => ({ previous: NO_STRINGS }))
      : this.#end(revoked);
  }

  private retire(observed: Valid): Move {
    return awaitingProof(observed, this.store, this.run) ?? this.#end(this.run.revoked);
  }

  /**
   * Generates other values if the spec no longer lists the next one: the hook may have failed on a misspelt account.
   */
  #corrected(): Move | undefined {
    const { observed: { spec }, store, run } = this;
    const listed = turnsOf(spec, entriesIn(store, "next"));
    if (!run.failed || Object.keys(spec.alternate ?? {}).every((key) => key in listed)) return undefined;
    return this.#write({
      detail: "other values are to be tried",
      record: { ...store.record, run: { ...run, failed: { ...run.failed, generation: undefined } } },
      slots: ({ present }, _, dryRun) => ({
        next: nextValues(spec, present, dryRun, this.observed.resource.status.turns),
      }),
    });
  }

  #switch(beside?: "previous"): Move {
    return this.#enter("land", { beside }, "the next value becomes the present one", ({ next, present }) => (
      { next: NO_STRINGS, present: next, previous: present }
    ));
  }

  #enter(step: Run["step"], more: Partial<Run>, detail: string, slots?: StoreEdit["slots"]): Move {
    const { began, rolledBack, lost } = this.run;
    return this.#write({
      detail,
      slots,
      record: { ...this.store.record, run: { step, began, since: this.#at, rolledBack, lost, ...more } },
    });
  }

  #end(revoked: boolean | undefined, slots: StoreEdit["slots"] = () => ({ previous: NO_STRINGS })): Move {
    const { store: { record, record: { schedule } }, run: { lost, rolledBack: cause } } = this;
    const usual = this.run.step === "create" ? "Created" : cause ? "RolledBack" : "Rotated";
    // A lost value matters only if a revoke hook would have revoked it.
    const outcome = lost && this.observed.spec.hooks.revoke ? "ValuesLost" : usual;
    const last = { number: record.number, ended: this.#at, outcome, cause, revoked } as const;
    // A scheduled time that passed during this rotation does not start another.
    const ended = { ...record, run: undefined, last, schedule: schedule && { ...schedule, after: this.#at } };
    return this.#write({ detail: `rotation ${record.number} is over`, slots, record: ended });
  }

  #write(edit: StoreEdit): Move {
    return writing(this.observed, edit, phaseOf(this.run));
  }
}
