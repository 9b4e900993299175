import * as v from "valibot";
import { parseAccountFilter } from "../annotations/pull_secret.ts";
import { CA_KEY } from "../certificates.ts";
import { LONGEST_NAME, parseNameEntries } from "../names.ts";
import { type StringMap, StringMapSchema } from "../object.ts";
import { parseServer } from "../registry_server.ts";
import { parseSelector } from "../selector.ts";
import { cel, described, message, openApi, optional, parsable } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";

const MOST_ENTRIES = 1000;

/** A string that both the API server and keywake check against `pattern`, with the same message. */
function text(longest: number, pattern: RegExp, message: string): v.GenericSchema<string, string> {
  return v.pipe(
    v.string(),
    v.maxLength(longest, `it may have ${longest} characters`),
    v.check((input) => pattern.test(input), message),
    cel({ rule: `self.matches(r'${pattern.source}')`, message }),
  );
}

function list<T>(item: v.GenericSchema<unknown, T>, most = MOST_ENTRIES): v.GenericSchema<unknown, T[]> {
  return v.pipe(v.array(item), v.maxLength(most, `it may have ${most} entries`)) as v.GenericSchema<unknown, T[]>;
}

const SecretName = text(
  253,
  /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
  "it is not a Secret's name; give a name in the Registry's own namespace, in lower case",
);
const SecretKey = text(253, /^[-\w.]+$/, "it is not a key of a Secret; use letters, digits, -, _ and .");
const [LABEL_KEY, LABEL_VALUE] = [/^[-\w./]+$/, /^[-\w.]*$/];
const LabelKey = text(LONGEST_NAME, LABEL_KEY, "it is not a label's key");
const LabelValue = text(63, LABEL_VALUE, "it is not a label's value");

/** Not `v.record`, which drops a key such as "prototype" and would so widen the selector. */
const LabelsSchema = v.pipe(
  v.unknown(),
  v.check(
    (input) =>
      v.is(StringMapSchema, input) &&
      Object.entries(input ?? {}).every(([key, value]) => LABEL_KEY.test(key) && LABEL_VALUE.test(value)),
    "it holds something that is not a label; write plain keys and values, such as team: shop",
  ),
  v.transform((input) => input as StringMap | null ?? {}),
  openApi({ type: "object", additionalProperties: { type: "string", pattern: LABEL_VALUE.source } }),
) as v.GenericSchema<unknown, StringMap>;

const NEEDS_VALUES = "In and NotIn need values; Exists and DoesNotExist take none";

const RequirementSchema = v.pipe(
  v.object({
    key: described("The label.", LabelKey),
    operator: described("How the label relates to the values.", v.picklist(["In", "NotIn", "Exists", "DoesNotExist"])),
    values: optional("For In and NotIn.", list(LabelValue, 100)),
  }),
  v.check(({ operator, values = [] }) => operator.endsWith("In") === values.length > 0, NEEDS_VALUES),
  cel({ rule: "self.operator.endsWith('In') == (has(self.values) && size(self.values) > 0)", message: NEEDS_VALUES }),
);

const LabelSelectorSchema = v.object({
  matchLabels: optional("Labels that must all be there.", LabelsSchema),
  matchExpressions: optional("Requirements that must all hold.", list(RequirementSchema, 32)),
});

/** A selector as kubectl and `mirror-to-selector` take it; empty if it matches everything. */
export function selectorText(
  { matchLabels = {}, matchExpressions = [] }: v.InferOutput<typeof LabelSelectorSchema>,
): string {
  return [
    ...Object.entries(matchLabels).map((pair) => pair.join("=")),
    ...matchExpressions.map(({ key, operator, values = [] }) =>
      ({ Exists: key, DoesNotExist: `!${key}`, In: `${key} in (${values})`, NotIn: `${key} notin (${values})` })[
        operator
      ]
    ),
  ].join(", ");
}

const ONLY_EXCLUSIONS =
  'namespaces holds exclusions alone, which match nothing; put "*" in front, or add a namespaceSelector';
const NOTHING_INCLUDED = 'it holds exclusions alone, which match nothing; put "*" in front';
const OVERWRITES_LOGIN = "secretName names the Secret that holds the credentials; choose another name";
const WILDCARD = "keywake cannot log in to a server with a wildcard; spell it out, or turn verify off";

function onlyExcludes(entries: string[]): boolean {
  return entries.length > 0 && entries.every((entry) => entry.startsWith("!"));
}

const SpecSchema = v.pipe(
  v.object({
    server: described(
      "The registry, such as registry.example.com. A scheme, a port and a path may be given.",
      v.pipe(
        v.string(),
        v.minLength(1, "it is empty; give the registry's host"),
        v.maxLength(512),
        parsable(parseServer),
      ),
    ),
    credentialsSecretRef: optional(
      "The Secret, in this namespace, that holds the login. Without it the registry is public and no Secret is made.",
      v.object({
        name: described("Its name.", SecretName),
        usernameKey: optional("The key of the user name.", SecretKey, "username"),
        passwordKey: optional("The key of the password.", SecretKey, "password"),
      }),
    ),
    secretName: optional("The name of the pull Secret; by default the Registry's.", SecretName),
    namespaces: optional(
      "The namespaces that get a copy, as names and globs. !glob excludes.",
      v.pipe(
        list(
          text(253, /^!?[-A-Za-z0-9*?]+$/, 'it is neither a namespace name nor a glob; write one, such as "team-*"'),
        ),
        parsable((entries: string[]) => parseNameEntries(entries.join())),
      ),
    ),
    namespaceSelector: optional(
      "Also the namespaces with these labels. An empty selector matches all.",
      v.pipe(LabelSelectorSchema, parsable((selector) => parseSelector(selectorText(selector)))),
    ),
    serviceAccounts: optional(
      "The ServiceAccounts that get the pull Secret, here and beside each copy, as names and globs.",
      v.pipe(
        list(
          text(
            253,
            /^!?[-A-Za-z0-9.*?]+$/,
            'it is neither a ServiceAccount name nor a glob; write one, such as "default"',
          ),
        ),
        v.check((entries) => !onlyExcludes(entries), NOTHING_INCLUDED),
        cel({ rule: "size(self) == 0 || self.exists(entry, !entry.startsWith('!'))", message: NOTHING_INCLUDED }),
        parsable((entries: string[]) => parseAccountFilter(entries.join())),
      ),
    ),
    verify: optional("Log in to the registry first, and publish only credentials that it accepts.", v.boolean()),
    caSecretRef: optional(
      "The Secret, in this namespace, with the CA that verify trusts in place of the public ones.",
      v.object({
        name: described("Its name.", SecretName),
        key: optional("The key of the PEM certificates.", SecretKey, CA_KEY),
      }),
    ),
  }),
  v.description("A registry, its login, and who may pull from it."),
  cel(
    {
      rule: "has(self.namespaceSelector) || !has(self.namespaces) || size(self.namespaces) == 0 || " +
        "self.namespaces.exists(entry, !entry.startsWith('!'))",
      message: ONLY_EXCLUSIONS,
    },
    {
      rule:
        "!has(self.secretName) || !has(self.credentialsSecretRef) || self.secretName != self.credentialsSecretRef.name",
      message: OVERWRITES_LOGIN,
    },
    { rule: "!has(self.verify) || !self.verify || !self.server.contains('*')", message: WILDCARD },
  ),
  v.check(
    ({ namespaces = [], namespaceSelector }) => namespaceSelector !== undefined || !onlyExcludes(namespaces),
    ONLY_EXCLUSIONS,
  ),
  v.check(
    ({ secretName, credentialsSecretRef }) => !secretName || secretName !== credentialsSecretRef?.name,
    OVERWRITES_LOGIN,
  ),
  v.check(({ verify, server }) => !verify || !server.includes("*"), WILDCARD),
);

const LoginSchema = v.object({
  inputs: described("Stands for the server and the versions of the Secrets that were used.", v.string()),
  result: described("How it went.", v.picklist(["Accepted", "Refused", "Unreachable", "NotAllowed"])),
  message,
});

/** The result of one attempt to log in. */
export type Login = v.InferOutput<typeof LoginSchema>;

export const REGISTRY = resourceKind({
  kind: "Registry",
  plural: "registries",
  namespaced: true,
  description: "A container registry. keywake keeps a pull Secret for it, copies that to the chosen namespaces and " +
    "attaches it to their ServiceAccounts.",
  spec: SpecSchema,
  phases: ["Ready", "Pending", "Blocked"],
  status: {
    secretName: described("The pull Secret that exists.", v.string()),
    login: described("The last attempt to log in, under verify.", LoginSchema),
  },
  columns: [
    { name: "Reason", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: "Server", type: "string", jsonPath: ".spec.server" },
    { name: "Secret", type: "string", jsonPath: ".status.secretName" },
  ],
});

export type Registry = ObjectOf<typeof REGISTRY>;
export type RegistrySpec = v.InferOutput<typeof SpecSchema>;
