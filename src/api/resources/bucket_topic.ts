import * as v from "valibot";
import { cel, described, flag, nonEmpty, optional, referredName } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";
import { SecretVersionSchema } from "./secret_version.ts";

export const ONE_ENDPOINT = "set exactly one of http, amqp and kafka";

const uri = (example: string) => described(`Where the gateway sends events, such as ${example}.`, nonEmpty(2048));

const SecretKeySchema = v.object({
  name: described("A Secret in the BucketTopic's namespace.", referredName),
  key: described("The key that holds the value.", v.pipe(nonEmpty(253), v.trim())),
});

const disableVerifySSL = flag("Let the gateway accept any certificate from the endpoint.");
const login = {
  userSecretRef: optional("The user name. It replaces any login in the URI.", SecretKeySchema),
  passwordSecretRef: optional("The password. It replaces any login in the URI.", SecretKeySchema),
};

const HttpSchema = v.object({
  uri: uri("https://events.example.com/uploads"),
  disableVerifySSL,
  sendCloudEvents: flag("Add CloudEvents headers, from Ceph 17 on."),
  ...login,
});

const AmqpSchema = v.object({
  uri: uri("amqps://rabbit.example.com:5671/vhost"),
  exchange: described("The exchange, which must exist. The topic's name is the routing key.", nonEmpty(255)),
  disableVerifySSL,
  ackLevel: optional(
    "When an event counts as delivered. The misspelling routeable is sent as routable.",
    v.picklist(["none", "broker", "routable", "routeable"]),
    "broker",
  ),
  ...login,
});

const KafkaSchema = v.object({
  uri: uri("kafka://kafka.example.com:9093"),
  useSSL: flag("Connect to the broker with TLS. A login needs it."),
  disableVerifySSL,
  ackLevel: optional("When an event counts as delivered.", v.picklist(["none", "broker"]), "broker"),
  mechanism: optional(
    "The SASL mechanism.",
    v.picklist(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "OAUTHBEARER"]),
    "PLAIN",
  ),
  ...login,
});

const SpecSchema = v.object({
  objectStoreName: v.pipe(
    referredName,
    v.description("The ObjectStore that holds the topic. It cannot be changed."),
    cel({
      rule: "self == oldSelf",
      message: "objectStoreName is immutable; delete this BucketTopic and create another",
    }),
  ),
  topicName: optional("The topic's name on the gateway. By default it is the resource's.", nonEmpty(256)),
  opaqueData: optional("Text that is sent with every event.", v.pipe(v.string(), v.maxLength(16_384))),
  persistent: flag("Queue events on the gateway and retry them, rather than send each once during the upload."),
  endpoint: v.pipe(
    v.object({
      http: optional("Post events to a web address.", HttpSchema),
      amqp: optional("Publish events to an AMQP 0.9.1 broker.", AmqpSchema),
      kafka: optional("Publish events to the Kafka topic of the same name.", KafkaSchema),
    }),
    v.description("Where events go: exactly one of http, amqp and kafka."),
    cel({ rule: "[has(self.http), has(self.amqp), has(self.kafka)].exists_one(x, x)", message: ONE_ENDPOINT }),
  ),
});

const ClaimSchema = v.object({
  topicName: described("The topic's name.", v.string()),
  objectStoreName: described("The ObjectStore that holds it.", v.string()),
  endpoint: described("The gateway's address when the claim was made.", v.string()),
});

export const BUCKET_TOPIC = resourceKind({
  kind: "BucketTopic",
  plural: "buckettopics",
  namespaced: true,
  description: "A topic for bucket notifications on a Ceph RADOS Gateway, which follows the Secrets that it names.",
  spec: SpecSchema,
  phases: ["Pending", "Reconciling", "Ready", "Failed"],
  status: {
    arn: described("What a bucket's notification refers to the topic by. It is kept through failures.", v.string()),
    secrets: described("The Secrets that this status describes, by name.", v.array(SecretVersionSchema)),
    claim: described("The topic that this resource answers for. It is recorded before the topic is made.", ClaimSchema),
  },
  columns: [
    { name: "Store", type: "string", jsonPath: ".spec.objectStoreName" },
    { name: "ARN", type: "string", jsonPath: ".status.arn" },
  ],
});

export type BucketTopic = ObjectOf<typeof BUCKET_TOPIC>;
export type BucketTopicSpec = v.InferOutput<typeof SpecSchema>;
export type SecretKey = v.InferOutput<typeof SecretKeySchema>;
export type TopicClaim = v.InferOutput<typeof ClaimSchema>;
