import { load } from "js-yaml";
import * as v from "valibot";
import { plainName } from "../api/kind.ts";
import { DECLARATION_FIELDS, declareKind, MOST_DECLARED } from "../api/kinds/declared.ts";
import { type DeclaredKind, WORKLOAD_KINDS } from "../api/kinds/workloads.ts";
import { suggestion } from "../api/suggest.ts";
import { quote } from "../api/text.ts";
import { typed } from "../api/values.ts";
import { UserError } from "../errors.ts";

const LONGEST = 16 << 10;
const FIELDS = Object.keys(DECLARATION_FIELDS);
const EXAMPLE = "write it like {group: example.com, kind: App, template: spec.template, condition: Ready}";

/** The value of --workload-kinds: YAML or JSON with one declaration, or a list. A repeated flag is joined by commas. */
export const workloadKinds = typed((text): DeclaredKind[] => {
  if (text.length > LONGEST) throw new UserError(`it may have ${LONGEST} characters; shorten it`);
  const entries = entriesOf(text);
  if (entries.length > MOST_DECLARED) throw new UserError(`it may declare ${MOST_DECLARED} kinds; leave some out`);
  const kinds = entries.map(parseEntry);
  const twice = kinds.find((kind, at) => kinds.findIndex((each) => each.kind === kind.kind) < at);
  if (twice) throw new UserError(`it declares ${twice.kind} twice; keep one`);
  return kinds;
});

function entriesOf(text: string): unknown[] {
  try {
    return [load(/^[{[]/.test(text) ? `[${text}]` : text)].flat(2);
  } catch {
    throw new UserError(`it is not YAML; ${EXAMPLE}`);
  }
}

function parseEntry(entry: unknown): DeclaredKind {
  if (!v.is(v.looseObject({}), entry)) throw new UserError(`${quote(String(entry))} is no declaration; ${EXAMPLE}`);
  const unknown = Object.keys(entry).find((key) => !FIELDS.includes(key));
  if (unknown !== undefined) {
    throw new UserError(`${quote(unknown)} is no field of a declaration; ${suggestion(unknown, FIELDS, EXAMPLE)}`);
  }
  const result = v.safeParse(v.object(DECLARATION_FIELDS, `it is missing; ${EXAMPLE}`), entry);
  if (!result.success) throw new UserError(`${v.getDotPath(result.issues[0])}: ${result.issues[0].message}`);
  const declared = declareKind(result.output);
  if (WORKLOAD_KINDS.some(({ group, kind }) => group === declared.group && kind === plainName(declared))) {
    throw new UserError(`keywake knows ${declared.kind} already; leave it out`);
  }
  return declared;
}
