import { readdirSync, readFileSync } from "node:fs";

const isWord = (value) => typeof value === "string" && /^[A-Z][a-z][A-Za-z]*$/.test(value);

/**
 * The names that a checkout's src/ spells out, in whichever file. It reads the syntax tree, so comments do not count.
 *
 * - `words`: capitalised words that the code can hand out, each with its `use` or with `inScript`.
 * - `keys`: annotations, labels and finalizers under `keywake.dev/`.
 * - `lowerCase`: strings and property names that could be the name of an annotation.
 */
export function scanSource(checkout) {
  const found = { words: [], keys: new Set(), lowerCase: new Set() };
  for (const file of readdirSync(`${checkout}/src`, { recursive: true })) {
    const read = () => readFileSync(`${checkout}/src/${file}`, "utf8");
    if (/\.tsx?$/.test(file)) scanModule(file, read(), found);
    if (file.endsWith(".sh")) {
      const endings = read().replace(/^\s*#.*/gm, "").matchAll(/\b(?:end|fail) (?:"\$\{1:-)?([A-Z]\w+)/g);
      for (const [, word] of endings) found.words.push({ word, inScript: true });
    }
  }
  return found;
}

function scanModule(file, text, { words, keys, lowerCase }) {
  const noteName = (name) => /^[a-z]+(-[a-z]+)*$/.test(name) && lowerCase.add(name);
  const noteKey = (key) => /^keywake\.dev\/[-a-z\d.]+$/.test(key) && keys.add(key);
  const visitor = {
    Literal(node) {
      if (typeof node.value !== "string") return;
      if (isWord(node.value) && !isOnlyComparedWith(node)) words.push({ word: node.value, use: useOf(node) });
      noteName(node.value);
      noteKey(node.value);
    },
    Property: ({ key }) => void noteName(key.name ?? ""),
    TemplateLiteral({ quasis, expressions }) {
      if (expressions.length === 1 && /PREFIX$/.test(expressions[0].name)) noteKey(`keywake.dev/${quasis[1].cooked}`);
    },
  };
  Deno.lint.runPlugin({ name: "contract", rules: { scan: { create: () => visitor } } }, file, text);
}

/** A type, a comparison or a list of words recognises a reason, but gives it to nothing. */
function isOnlyComparedWith({ parent }) {
  if (parent.type === "ArrayExpression") return parent.elements.every((each) => isWord(each.value));
  return ["TSLiteralType", "BinaryExpression", "SwitchCase"].includes(parent.type);
}

/** The name of the function, property or variable that gets the value. */
function useOf({ parent }) {
  if (/^(Conditional|Logical|TSAs)Expression$/.test(parent.type)) return useOf(parent);
  if (parent.type === "ArrayExpression") return "[]";
  const receiver = parent.callee ?? parent.key ?? parent.id ?? parent.left;
  return (receiver?.property ?? receiver)?.name;
}
