/** Runs a program to its end and returns what it printed. A failure throws with its stderr, or else its stdout. */
export async function run(program: string, args: string[], options: Deno.CommandOptions = {}) {
  const { success, stdout, stderr } = await new Deno.Command(program, { args, stdin: "null", ...options }).output();
  const decoder = new TextDecoder();
  if (!success) {
    throw new Error(`${program} ${args.join(" ")} failed:\n${decoder.decode(stderr) || decoder.decode(stdout)}`);
  }
  return decoder.decode(stdout);
}
