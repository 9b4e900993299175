import { eventually } from "./eventually.ts";
import { crashOnWrongValue, startKubelet } from "./kubelet.ts";
import { secret } from "./objects.ts";

const GROUP = "secrets-store.csi.x-k8s.io";
const apiVersion = `${GROUP}/v1`;
export const STATUS = { apiVersion, kind: "SecretProviderClassPodStatus" };

const text = { type: "string" };
const object = (properties) => ({ type: "object", properties });
const listOf = (properties) => ({ type: "array", items: object(properties) });

/** The driver's two kinds. As there, a status is an ordinary field and no subresource. */
export async function installCsiKinds(admin) {
  const secretObjects = listOf({ secretName: text, type: text, data: listOf({ objectName: text, key: text }) });
  const status = object({
    podName: text,
    secretProviderClassName: text,
    mounted: { type: "boolean" },
    targetPath: text,
    objects: listOf({ id: text, version: text }),
  });
  for (
    const [kind, fields] of [["SecretProviderClass", { spec: object({ provider: text, secretObjects }) }], [
      STATUS.kind,
      { status },
    ]]
  ) {
    const plural = `${kind.toLowerCase()}es`;
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: object(fields) } }];
    await admin.create({
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${GROUP}` },
      spec: { group: GROUP, scope: "Namespaced", names: { kind, plural }, versions },
    }, { keep: true });
    await eventually(() => admin.list({ kind, apiVersion }));
  }
}

/** `syncs` names a Secret for the driver to fill. */
export function providerClass(namespace, name, { annotations, syncs } = {}) {
  const secretObjects = syncs && [{ secretName: syncs, type: "Opaque", data: [{ objectName: "db", key: "password" }] }];
  return {
    apiVersion,
    kind: "SecretProviderClass",
    metadata: { namespace, name, annotations },
    spec: { provider: "vault", secretObjects },
  };
}

/**
 * Stands in for the driver, the vault and the kubelet in one namespace. A pod gets its statuses before it starts, and
 * crashes on a version or value that starts with "wrong". Nothing polls or syncs until the test says so.
 */
export class Driver {
  /** The vault's version, by class. It is "1" unless it is set, and a function gives each mount its own. */
  vault = {};

  constructor(admin, namespace) {
    Object.assign(this, { admin, namespace });
    this.kubelet = startKubelet(admin, namespace, async (values, pod) => {
      const versions = await this.mount(pod);
      return crashOnWrongValue([...values, ...versions]);
    });
  }

  /** Fetches each class that the pod mounts, and creates or updates its status. Returns the versions. */
  async mount({ metadata: { name: podName, uid }, spec }) {
    const { admin, namespace } = this;
    const mounts = [...spec.initContainers ?? [], ...spec.containers].flatMap(({ volumeMounts = [] }) => volumeMounts);
    const versions = [];
    for (const { name: volume, csi } of spec.volumes ?? []) {
      if (!csi || !mounts.some(({ name }) => name === volume)) continue;
      const name = csi.volumeAttributes.secretProviderClass;
      const held = this.vault[name] ?? "1";
      const version = typeof held === "function" ? held() : held;
      const written = {
        ...STATUS,
        metadata: {
          namespace,
          name: `${podName}-${namespace}-${name}`,
          labels: { "internal.secrets-store.csi.k8s.io/node-name": "node" },
          ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: podName, uid }],
        },
        status: {
          podName,
          secretProviderClassName: name,
          mounted: true,
          targetPath: `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~csi/${volume}/mount`,
          objects: [{ id: "secret/db", version }],
        },
      };
      await admin.apply(written, { fieldManager: "csi-secrets-store" });
      versions.push(version);
    }
    return versions;
  }

  pods(app?) {
    return this.admin.list("Pod", { namespace: this.namespace, ...app && { labelSelector: `app=${app}` } });
  }

  statuses() {
    return this.admin.list(STATUS, { namespace: this.namespace });
  }

  /** Polls the vault for these pods, or for all, one after the other. */
  async poll(pods?) {
    for (const pod of pods ?? await this.pods()) await this.mount(pod);
  }

  /** Changes a class's version in the vault, and polls for every pod. */
  async rotate(name, version) {
    this.vault[name] = version;
    await this.poll();
  }

  sync(name, password) {
    const labels = { "secrets-store.csi.k8s.io/managed": "true" };
    return this.admin.apply(secret(this.namespace, name, { password }, { labels }), {
      fieldManager: "csi-secrets-store",
    });
  }
}
