import type { Command } from "commander";
import { Tracer } from "../../query/tracer.ts";
import { addClusterFlags, withCluster, withEngine } from "../cluster.ts";
import { type Environment, readFlags } from "../flag.ts";
import { OUTPUT_FLAGS, SUBJECT_FLAGS } from "../flags.ts";
import type { Output } from "../output.ts";
import { painter } from "../render/paint.ts";
import { renderTrace } from "../render/trace.ts";
import { notFound, parseSubject } from "../subject.ts";

export function addTraceCommand(program: Command, env: Environment, output: Output): void {
  const command = program.command("trace")
    .description("Show where an object comes from, and all that depends on it")
    .argument("<object...>", "the object, as KIND/NAME")
    .addHelpText(
      "after",
      "\nExamples:\n  keywake trace secret/db -n platform\n  keywake trace deploy/api -n team-a -o json",
    )
    .action(async (words: string[], given: Record<string, unknown>) => {
      const subjectIn = parseSubject(words);
      const { output: format } = readFlags(OUTPUT_FLAGS, given, env);
      const { namespace } = readFlags(SUBJECT_FLAGS, given, env);
      await withCluster(given, env, (cluster) =>
        withEngine(cluster, async (manager) => {
          const ref = subjectIn(manager, namespace ?? cluster.defaultNamespace);
          const trace = await new Tracer(manager).trace(ref);
          if (trace === undefined) throw notFound(ref);
          output.writeOut(
            format === "json" ? JSON.stringify(trace, undefined, 2) : renderTrace(trace, painter(output.colour)),
          );
        }));
    });
  addClusterFlags(command, [SUBJECT_FLAGS, OUTPUT_FLAGS]);
}
