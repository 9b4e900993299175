// When a wait may say "landed", checked against real pods. Each module registers its tests here, so that all share one
// operator.
import "./landed/pods.ts";
import "./landed/orphans.ts";
import "./landed/kubectl_apply.ts";
import "./landed/downtime.ts";
