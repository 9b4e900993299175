import { main } from "../../src/cli/program.ts";

/** Runs a command line in this process, with these variables alone. `showProgress` among them stands for a terminal. */
export async function runMain({ showProgress, ...env }, ...args) {
  const result = { out: "", err: "" };
  const code = await main(args, env, {
    writeOut: (text) => result.out += (result.out && "\n") + text,
    writeErr: (text) => result.err += text,
    showProgress,
  });
  return { code, ...result };
}

/** Starts a command with --watch. `frames` is what it has printed, and `closePipe` makes its next write fail. */
export function startWatch(env, ...args) {
  const watch = { frames: [], err: "", isClosed: false, closePipe: () => watch.isClosed = true };
  const writeOut = (text) => {
    if (watch.isClosed) throw new Deno.errors.BrokenPipe();
    watch.frames.push(text);
  };
  watch.ended = main([...args, "--watch"], env, { writeOut, writeErr: (text) => watch.err += text });
  return watch;
}
