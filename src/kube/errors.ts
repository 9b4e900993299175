import * as v from "valibot";

/** The API server answered with an error. */
export class ApiError extends Error {
  override name = "ApiError";

  constructor(
    readonly code: number,
    readonly reason: string,
    message: string,
    /** The reasons of the reply's `details.causes`. */
    readonly causes: readonly string[] = [],
    /** The server's Retry-After, in milliseconds. */
    readonly retryAfter = 0,
  ) {
    super(message);
  }
}

/** No usable answer came: the connection failed, went silent or carried something that is not the API's JSON. */
export class NetworkError extends Error {
  override name = "NetworkError";
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Who was refused which verb, if the error or its cause is RBAC's. A quota or an admission policy answers 403 too. */
export function denialIn(error: unknown): { user: string; verb: string } | undefined {
  const text = error instanceof Error ? error.message : String(error);
  const [, user, verb] = /User "([^"]+)" cannot (\w+) resource/.exec(text) ?? [];
  if (user && verb) return { user, verb };
  return error instanceof Error && error.cause !== undefined ? denialIn(error.cause) : undefined;
}

const BUDGET_CAUSE = "DisruptionBudget";

/** A PodDisruptionBudget forbids an eviction. The code is 429, but the server is not throttling. */
export function violatesBudget(error: unknown): boolean {
  return hasCode(error, 429) && error.causes.includes(BUDGET_CAUSE);
}

/** For `.catch`: turns the errors with these codes into `undefined`. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

const CauseSchema = v.object({
  reason: v.optional(v.string(), ""),
  field: v.optional(v.string()),
  message: v.optional(v.string()),
});

const StatusSchema = v.object({
  code: v.optional(v.number()),
  reason: v.optional(v.string(), ""),
  message: v.optional(v.string(), ""),
  details: v.optional(
    v.object({
      causes: v.optional(v.array(CauseSchema), []),
      retryAfterSeconds: v.optional(v.number(), 0),
    }),
    {},
  ),
});

type Status = v.InferOutput<typeof StatusSchema>;

const LONGEST_MESSAGE = 600;

interface ErrorContext {
  code: number;
  retryAfter?: number;
  /** The request wrote a Secret, so the reply may quote its values. */
  sensitive?: boolean;
}

/** Builds the error for a `Status` body, which may be anything at all if a proxy answered. */
export function errorFromStatus(body: unknown, { code, retryAfter = 0, sensitive }: ErrorContext): ApiError {
  const status = v.parse(StatusSchema, v.is(StatusSchema, body) ? body : {});
  // Only the cause names the budget.
  const message = status.details.causes.find(({ reason }) => reason === BUDGET_CAUSE)?.message ?? status.message;
  const said = sensitive ? withoutValues(status) : message.slice(0, LONGEST_MESSAGE);
  return new ApiError(
    status.code ?? code,
    status.reason,
    said || `the API server answered ${status.code ?? code} ${status.reason}`.trim(),
    status.details.causes.map((cause) => cause.reason),
    Math.max(retryAfter, status.details.retryAfterSeconds * 1000),
  );
}

/** The parts of a refusal that the API server composes from names alone. */
const HARMLESS = [
  /^admission webhook "[-\w.]+" denied the request/,
  /ValidatingAdmissionPolicy '[-\w.]+' with binding '[-\w.]+' denied request/,
  /failed calling webhook "[-\w.]+"/,
  /(?<=^secrets "[-\w.]+" is forbidden: )(exceeded quota|status unknown for quota): [-\w.,:=/ ]+$/,
  /(?<=^secrets (?:"[-\w.]+" )?is forbidden: )User "[^"]+" cannot \w+ resource "secrets" in API group "" in the namespace "[-\w]+"/,
  /(?<=^secrets "[-\w.]+" is forbidden: )unable to create new content in namespace [-\w]+ because it is being terminated/,
  /^(secrets|namespaces) "[-\w.]+" (not found|already exists)$/,
];

/** Validation errors and admission policies can quote a Secret's data, so only known phrases pass. */
function withoutValues({ message, details }: Status): string {
  for (const pattern of HARMLESS) {
    const [phrase] = pattern.exec(message) ?? [];
    if (phrase === undefined) continue;
    return message.endsWith(phrase) ? phrase : `${phrase} (the rest is withheld, as it may quote the Secret's values)`;
  }
  const fields = details.causes.filter(({ field, reason }) => /^[-\w.[\]]+ FieldValue\w+$/.test(`${field} ${reason}`));
  return fields.map(({ field, reason }) => `${field}: ${reason.replace("FieldValue", "").toLowerCase()}`).join(", ");
}
