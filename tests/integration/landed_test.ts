// When a wait may say "landed". Each module registers its tests here, so that all share one control plane.
import "./landed/failed_canary.ts";
import "./landed/unhealthy_pods.ts";
import "./landed/foreign_kinds.ts";
import "./landed/clocks.ts";
import "./landed/answers.ts";
import "./landed/records.ts";
