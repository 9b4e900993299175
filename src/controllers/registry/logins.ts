import type { Login } from "../../api/resources/registry.ts";
import { counter } from "../../metrics.ts";
import { OUTSIDE_DEADLINE } from "../../runtime/outside.ts";
import { backoff } from "../../time.ts";
import type { Target } from "./log_in.ts";

const RETRY = { first: 1000, longest: 5 * 60_000 };

const attempts = counter("registry_logins_total", "Attempts to log in to a registry.", ["result"]);

interface Attempt {
  inputs: string;
  /** Absent while it is under way. */
  login?: Login;
  failures: number;
  retryAt: number;
}

/** What is known of logging in with one set of inputs, and what to do next. */
interface Standing {
  login?: Login | undefined;
  /** An attempt should start now. */
  due: boolean;
  requeueAfter?: number | undefined;
}

/** The result of each Registry's last login. Losing one before the status has it only means logging in again. */
export class Logins {
  readonly #attempts = new Map<string, Attempt>();
  readonly #triggered = new Set<string>();

  standing(key: string, inputs: string, recorded: Login | undefined): Standing {
    const attempt = this.#attempts.get(key);
    const own = attempt?.inputs === inputs ? attempt : undefined;
    const login = own?.login ?? (recorded?.inputs === inputs ? recorded : undefined);
    if (login?.result === "Accepted") return { login, due: false };
    // An outage stays on show while it is retried; a refusal does not, or a waiting trigger would fail on it.
    const meanwhile = login?.result === "Unreachable" ? login : undefined;
    if (own && !own.login) return { login: meanwhile, due: false };
    if (login === undefined || this.#triggered.has(key)) return { login: meanwhile, due: true };
    // Repeating a wrong password could lock the account.
    if (login.result === "Refused") return { login, due: false };
    // A process with other flags may have recorded that it was not allowed, so that is checked once.
    const wait = own === undefined ? 0 : login.result === "Unreachable" ? own.retryAt - performance.now() : undefined;
    return wait !== undefined && wait <= 0 ? { login, due: true } : { login, due: false, requeueAfter: wait };
  }

  async attempt(key: string, inputs: string, target: Target, signal: AbortSignal): Promise<void> {
    const before = this.#attempts.get(key);
    const attempt: Attempt = { inputs, failures: before?.inputs === inputs ? before.failures : 0, retryAt: 0 };
    this.#attempts.set(key, attempt);
    this.#triggered.delete(key);
    const { logIn } = await import("./log_in.ts");
    const answer = await logIn(target, AbortSignal.any([signal, AbortSignal.timeout(OUTSIDE_DEADLINE)]));
    if (signal.aborted) return this.forget(key);
    attempts.inc({ result: answer.result });
    attempt.login = { inputs, ...answer };
    attempt.retryAt = performance.now() + backoff(++attempt.failures, RETRY.first, RETRY.longest);
  }

  trigger(key: string): void {
    this.#triggered.add(key);
  }

  forget(key: string): void {
    this.#attempts.delete(key);
    this.#triggered.delete(key);
  }

  /** Another replica may now record newer results. */
  clear(): void {
    this.#attempts.clear();
    this.#triggered.clear();
  }
}
