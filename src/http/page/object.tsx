import { namespacedName } from "../../api/ref.ts";
import type { Description } from "../../query/description_schema.ts";
import { Actions } from "./actions.tsx";
import type { Api } from "./api.ts";
import { Chain } from "./chain.tsx";
import { Copies, Pods } from "./holders.tsx";
import type { ObjectData } from "./load.ts";
import { Badge, Bar, sharesOf } from "./parts.tsx";
import { Rotation } from "./rotation.tsx";
import { Timeline } from "./timeline.tsx";
import { number, overallStateOf } from "./labels.ts";

export function ObjectView({ api, description, verbs, clockOffset, isOld }: ObjectData & { api: Api; isOld: boolean }) {
  const { object, sources, counts, advisories, source, pods } = description;
  const shown = overallStateOf(description);
  return (
    <div>
      <div class="title">
        <h1>
          <span class="kind">{object.kind}</span> {namespacedName(object)}
        </h1>
        {isOld ? <Badge label={`Last known: ${shown.label}`} tone="unproven" /> : <Badge {...shown} />}
        <Actions api={api} description={description} verbs={verbs} isOld={isOld} />
      </div>
      <Bar
        shares={[
          ...sharesOf({ ...counts, Blocked: counts.Blocked + advisories.unhealthy }),
          ["unmanaged", advisories.unmanaged + advisories.unproven],
        ]}
      />
      <p class="tally" aria-live="polite">{tallyOf(description)}</p>
      {source && (
        <Rotation
          key="rotation"
          object={object}
          source={source}
          now={isOld ? undefined : shown}
          clockOffset={isOld ? undefined : clockOffset}
        />
      )}
      {(source || pods.count > 0) && (
        <div key="columns" class="columns">
          <div key="holders" class="column">
            {source && source.copies.length > 0 && <Copies key="copies" source={source} />}
            <Pods key="pods" pods={pods} isGreen={!isOld && shown.tone === "current"} />
          </div>
          {source && <Timeline key="history" rotations={source.rotations} />}
        </div>
      )}
      <Chain key="chain" sources={sources} object={object} />
    </div>
  );
}

function tallyOf({ counts: { Current, Pending, Blocked }, advisories }: Description): string {
  const { unhealthy, unmanaged, unproven } = advisories;
  const others = Object.entries({ pending: Pending, blocked: Blocked, unhealthy, "left behind": unmanaged, unproven });
  const total = others.reduce((sum, [, count]) => sum + count, Current);
  return [
    `${number(Current)} of ${number(total)} current`,
    ...others.flatMap(([word, count]) => count > 0 ? `${number(count)} ${word}` : []),
  ].join(" · ");
}
