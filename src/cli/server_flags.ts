import * as v from "valibot";
import { typed } from "../api/values.ts";
import { UserError } from "../errors.ts";
import { type Environment, type FlagGroup, type Given, readFlags } from "./flag.ts";

export const WITHOUT_SERVER = "leave out --server, and unset KEYWAKE_SERVER";

/** Parses --server into a URL with no final slash. No error quotes the text, which may hold a token or a password. */
const serverUrl = typed((text) => {
  const url = /^https?:\/\//i.test(text) ? URL.parse(text) : null;
  if (!url) throw new UserError("it is no URL; write it like https://keywake.example.com or http://127.0.0.1:8080");
  if (url.username || url.password || url.search) {
    throw new UserError("it has a login or a query; give the address alone, and a token in KEYWAKE_TOKEN");
  }
  // Accept a pasted address of the status page, which has a fragment, or of the API, which ends in /v1.
  return url.origin + url.pathname.replace(/(\/v1)?\/*$/, "");
});

export const SERVER_FLAGS = {
  title: "A running keywake, in place of the cluster",
  flags: {
    server: { value: "<url>", help: "ask this keywake, which takes no right to read Secrets", schema: serverUrl },
    tokenFile: {
      value: "<file>",
      help: "your token for it (default: KEYWAKE_TOKEN, then the kubeconfig's)",
      schema: v.string(),
    },
    certificateAuthority: { value: "<file>", help: "the PEM certificate of its private CA", schema: v.string() },
  },
} satisfies FlagGroup;

export function serverOf(given: Given, env: Environment): string | undefined {
  return readFlags(SERVER_FLAGS, given, env).server;
}
