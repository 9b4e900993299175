import assert from "node:assert/strict";
import { run } from "./command.ts";
import { tokensOf } from "./markdown.ts";
import { inRepository } from "./paths.ts";

/** A console block also shows output. Its commands start with `$ `, and go on after a backslash. */
const commandsOf = ({ lang, text }) => lang === "console" ? text.match(/(?<=^\$ )(.*\\\n)*.*/gm).join("\n") : text;

/**
 * Follows a page of the manual: YAML is applied and shell is run, with `replacements` for what differs here, as pairs.
 * `env` gives the variables, and is asked for each step.
 */
export function guide(page, cluster, replacements, env = () => ({})) {
  const left = tokensOf(page, "code");
  return {
    /** Runs the next block that holds this text, and returns what it printed. */
    async step(text, more = []) {
      const at = left.findIndex((block) => block.text.includes(text));
      assert.ok(at >= 0, `${page} has no further block with ${text}`);
      const [block] = left.splice(at, 1);
      const here = [...more, ...replacements].reduce((all, [from, to]) => all.replaceAll(from, to), commandsOf(block));
      const script = block.lang === "yaml" ? `kubectl apply -f - <<'END'\n${here}\nEND` : here;
      const PATH = [inRepository(".tools/bin"), inRepository("scripts"), Deno.env.get("PATH")].join(":");
      const own = { KUBECONFIG: cluster.kubeconfig, KUBECACHEDIR: `${cluster.dir}/kubectl-cache`, KUBERC: "off" };
      const cwd = await Deno.makeTempDir({ dir: cluster.dir });
      return await run("bash", ["-e", "-c", script], { cwd, env: { PATH, ...own, RESTIC_CACHE_DIR: cwd, ...env() } });
    },
    assertFinished: () => assert.deepEqual(left.map(({ text }) => text), [], `Steps of ${page} were left out`),
  };
}
