import type { Command } from "commander";
import { summaryOf } from "../../query/progress.ts";
import { Tracer } from "../../query/tracer.ts";
import { addClusterFlags, withCluster, withEngine } from "../cluster.ts";
import { type Environment, readFlags } from "../flag.ts";
import { OUTPUT_FLAGS, SUBJECT_FLAGS, WAIT_FLAGS } from "../flags.ts";
import type { Output } from "../output.ts";
import { painter, plain } from "../render/paint.ts";
import { renderBar, renderItems } from "../render/trace.ts";
import { notFound, parseSubject } from "../subject.ts";

const AFTERWORD = `
The exit code is 0 once the value has landed, and 1 if it is blocked or time runs out.

Example:
  kubectl apply -f db.yaml && keywake wait secret/db -n platform --timeout 2m`;

export function addWaitCommand(program: Command, env: Environment, output: Output): void {
  const command = program.command("wait")
    .description("Wait until all that depends on an object has its present value")
    .argument("<object...>", "the object, as KIND/NAME")
    .addHelpText("after", AFTERWORD)
    .action(async (words: string[], given: Record<string, unknown>) => {
      const subjectIn = parseSubject(words);
      const { output: format } = readFlags(OUTPUT_FLAGS, given, env);
      const { namespace } = readFlags(SUBJECT_FLAGS, given, env);
      const { only: namespaces, ...options } = readFlags(WAIT_FLAGS, given, env);
      const progress = await withCluster(given, env, (cluster) =>
        withEngine(cluster, (manager) => {
          const ref = subjectIn(manager, namespace ?? cluster.defaultNamespace);
          if (options.after === undefined && manager.informers.find(ref) === undefined) throw notFound(ref);
          return new Tracer(manager).wait(ref, {
            ...options,
            namespaces,
            onProgress: (now) => output.showProgress?.(renderBar(now)),
          });
        })).finally(() => output.showProgress?.(""));
      const items = options.strict ? progress.outstanding : [...progress.outstanding, ...progress.advisories];
      const lines = [...renderItems(items, painter(output.colour)), plain(summaryOf(progress))];
      output.writeOut(format === "json" ? JSON.stringify(progress, undefined, 2) : lines.join("\n"));
      output.exitCode = progress.status === "done" ? 0 : 1;
    });
  addClusterFlags(command, [SUBJECT_FLAGS, WAIT_FLAGS, OUTPUT_FLAGS]);
}
