import { FolderPlus, Undo2 } from "lucide-react";
import { useState } from "react";
import { agentNow, fetchReply, pickFolder, send, useView } from "../../backend";
import type { AgentView, Capability, Entry } from "../../bindings";
import { CallFacts, Diff, Facts, Sentence } from "../../components/call";
import { Button } from "../../components/controls";
import { Dialog } from "../../components/Dialog";
import { Failure } from "../../components/feedback";
import { Notice } from "../../components/layout";
import { Obstacle } from "../../components/obstacles";
import { Spoken } from "../../components/speech";
import { Message, visible } from "../../components/Text";
import { dateAndTime, duration, list } from "../../format";
import { useRecord, useTask } from "../../hooks";
import { t } from "../../i18n";
import { isSetAside } from "../../i18n/actions";
import { wokenBy } from "../../model";
import { Paused } from "../agent/Blocked";
import { outcomeTones, tenseOf } from "./outcome";

const a = t.activity;

const Good = ({ children }: { children: string }) => (
  <Spoken>
    <Notice tone="good">{children}</Notice>
  </Spoken>
);

export function EntryDialog({ opened, onClose }: { opened: Entry; onClose: () => void }) {
  const { reply, error } = useRecord("detail", { type: "activity_detail", id: opened.id }, 1000);
  const entry = reply?.detail ?? opened;
  const agent = useView().agents.find(({ key }) => key === entry.agentKey);
  const [undid, setUndid] = useState<number>();
  const task = useTask();
  const undo = (since: boolean) => () =>
    task.run(async () => setUndid((await fetchReply("undone", { type: "undo", id: entry.id, since })).ids.length));
  const undoable = entry.undoable && !entry.undone && undid === undefined;
  const beginsRun = undoable && !isSetAside(entry);
  const buttons = undoable && (
    <>
      <Button icon={Undo2} busy={task.busy} onClick={undo(false)}>
        {a.undo}
      </Button>
      {beginsRun && <Button onClick={undo(true)}>{a.undoRun}</Button>}
    </>
  );
  return (
    <Dialog wide title={<Sentence call={entry} tense={tenseOf(entry)} />} extra={buttons} onClose={onClose}>
      {isSetAside(entry) && <Notice tone="warn">{a.setAsideWhy}</Notice>}
      {entry.errorCode && !isSetAside(entry) && (
        <Notice tone={outcomeTones[entry.outcome]} title={a.errors[entry.errorCode] ?? a.outcomes[entry.outcome]}>
          <details>
            <summary>{a.toldAgent}</summary>
            <Message>{`${entry.errorCode}: ${entry.errorMessage ?? ""}`}</Message>
          </details>
        </Notice>
      )}
      {agent && entry.capability && entry.errorCode === "LOCAL_CAPABILITY_NOT_GRANTED" && (
        <OfferGrant agent={agent} capability={entry.capability} />
      )}
      {agent && entry.errorCode === "LOCAL_FS_ROOT_DENIED" && (
        <OfferFolder agent={agent} write={entry.capability === "fs_write"} />
      )}
      {entry.capability && entry.errorCode === "LOCAL_CAPABILITY_UNAVAILABLE" && (
        <OfferRemedy capability={entry.capability} />
      )}
      <CallFacts call={entry} facts={entry.facts} withSubject />
      {reply?.detail.diff && <Diff diff={reply.detail.diff} />}
      <Facts
        lines={[
          { label: a.when, value: dateAndTime(entry.at) },
          ...(isSetAside(entry) ? [] : [{ label: a.decision, value: a.decisions[entry.decision] }]),
          ...(entry.durationMs === null
            ? []
            : [{ label: a.took, value: duration(Math.max(1, entry.durationMs) / 1000) }]),
        ]}
      />
      {beginsRun && <small>{a.undoNote(visible(entry.agent))}</small>}
      {(undid !== undefined || entry.undone) && <Good>{undid === undefined ? a.undone : a.undid(undid)}</Good>}
      <Failure error={task.error ?? error} />
    </Dialog>
  );
}

function OfferGrant({ agent, capability }: { agent: AgentView; capability: Capability }) {
  const view = useView();
  const task = useTask();
  const { name, allows, risk } = t.capabilities[capability];
  const optedIn = view.capabilities.some((state) => state.capability === capability && state.optedIn);
  if (agent.suspended) return <Notice tone="warn">{t.agent.suspended(visible(agent.name))}</Notice>;
  if (optedIn && agent.grants[capability]) return <Good>{a.nowAllowed}</Good>;
  const woken = wokenBy(view, [capability]).flatMap((other) => (other.key === agent.key ? [] : [visible(other.name)]));
  const grant = (ask: boolean) => () =>
    task.run(async () => {
      await send({ type: "grant", agent: agent.key, capabilities: [capability], ask, seconds: null });
      await send({ type: "opt_in", capabilities: [capability], on: true });
    });
  return (
    <div className="card row stack tight">
      <strong>{a.allowQuestion(visible(agent.name), name)}</strong>
      <p className="muted">
        {capability === "shell" && agent.containment === "off" ? t.agent.uncontainedBody : `${allows} ${risk}`}
      </p>
      {woken.length > 0 && <p className="muted">{t.setup.alsoWakes(list(woken))}</p>}
      <div className="actions">
        <Button look="primary" onClick={grant(false)}>
          {t.agent.levels.allow}
        </Button>
        <Button onClick={grant(true)}>{a.askEachTime}</Button>
      </div>
      <Failure error={task.error} />
    </div>
  );
}

function OfferRemedy({ capability }: { capability: Capability }) {
  const { paused, capabilities } = useView();
  const state = capabilities.find((each) => each.capability === capability);
  if (paused) return <Paused />;
  if (state?.obstacle) return <Obstacle of={state} />;
  return state?.advertised && <Good>{a.worksNow}</Good>;
}

/** The user picks the folder: the path that an agent asked for is never the suggestion. */
function OfferFolder({ agent, write }: { agent: AgentView; write: boolean }) {
  const [shared, setShared] = useState(false);
  const task = useTask();
  const share = async () => {
    const path = await pickFolder(t.agent.pickFolder);
    if (path === null) return;
    const wasWritable = agentNow(agent).folders.some((folder) => folder.path === path && folder.write);
    await send({ type: "share", agent: agent.key, folder: { path, write: write || wasWritable } });
    setShared(true);
  };
  if (shared) return <Good>{a.shared}</Good>;
  return (
    <>
      <div className="actions">
        <Button icon={FolderPlus} onClick={() => task.run(share)}>
          {t.agent.share}
        </Button>
        <small>{write ? t.agent.readWrite : t.agent.readOnly}</small>
      </div>
      <Failure error={task.error} />
    </>
  );
}
