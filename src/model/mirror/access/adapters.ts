import { ROLE, ROLE_BINDING } from "../../../api/kinds/access.ts";
import { ACCOUNT_ADAPTER } from "./account.ts";
import type { Adapter } from "./adapter.ts";
import { BINDING_ADAPTER } from "./binding.ts";
import { ROLE_ADAPTER } from "./role.ts";

/** For a kind of `ACCESS_KINDS`. */
export function adapterFor({ kind }: { kind: string }): Adapter {
  return kind === ROLE.kind ? ROLE_ADAPTER : kind === ROLE_BINDING.kind ? BINDING_ADAPTER : ACCOUNT_ADAPTER;
}
