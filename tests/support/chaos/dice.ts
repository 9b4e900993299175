import { createHash } from "node:crypto";

/** Choices that depend on the seed alone. */
export function diceFor(seed) {
  let throws = 0;
  const below = (bound) => createHash("sha256").update(`${seed} ${throws++}`).digest().readUInt32BE() % bound;
  return { below, pick: (items) => items[below(items.length)] };
}

/** Seeds 1 to 3, 4 to 6 and so on each share out the shuffled `items`, so that three seeds cover them all. */
export function shareOf(items, seed) {
  const dice = diceFor(`${Math.ceil(seed / 3)} ${items}`);
  const left = [...items];
  const shuffled = items.map(() => left.splice(dice.below(left.length), 1)[0]);
  return shuffled.filter((_, at) => at % 3 === seed % 3);
}
