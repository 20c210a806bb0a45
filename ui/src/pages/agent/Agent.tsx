import { FolderClosed, FolderPlus, History, X } from "lucide-react";
import { useEffect, useRef } from "react";
import { agentNow, pickFolder, send, useView } from "../../backend";
import type { AgentView, Containment } from "../../bindings";
import { Subject } from "../../components/call";
import { Button, Choice, IconButton, keysOf, Select } from "../../components/controls";
import { attempt, change } from "../../components/feedback";
import { Page, Row, Section } from "../../components/layout";
import { Limits } from "../../components/obstacles";
import { Avatar, Tile } from "../../components/symbols";
import { Text, visible } from "../../components/Text";
import { useConfirm } from "../../components/useConfirm";
import { ago, baseName } from "../../format";
import { useNavigate, useNow } from "../../hooks";
import { t } from "../../i18n";
import { isPublic, relayOf } from "../../model";
import { Blocked } from "./Blocked";
import { Credentials } from "./Credentials";
import { GrantRow } from "./GrantRow";

export function Agent({ agent, at }: { agent: AgentView; at: "containment" | undefined }) {
  const view = useView();
  const reach = useRef<HTMLDivElement>(null);
  // After the title has taken the focus.
  useEffect(() => {
    if (at !== "containment") return;
    reach.current?.querySelector<HTMLElement>("input:checked")?.focus({ preventScroll: true });
    reach.current?.scrollIntoView({ block: "center" });
  }, [at]);
  const navigate = useNavigate();
  const now = useNow();
  const relay = relayOf(view, agent);
  const where = relay?.embedded ? t.thisComputer : t.agent.via(visible(agent.relay));
  const active = agent.lastCallAt ? t.agent.lastActive(ago(agent.lastCallAt, now)) : t.agent.neverActive;
  const asksFromAfar = isPublic(view, relay) && Object.values(agent.grants).some((grant) => grant.ask);
  return (
    <Page
      icon={<Avatar name={agent.name} />}
      title={<Text>{agent.name}</Text>}
      note={`${where} · ${active}`}
      action={
        <Button icon={History} onClick={() => navigate({ page: "activity", agent: agent.key })}>
          {t.nav.activity}
        </Button>
      }
    >
      <Blocked agent={agent} />
      <Section title={t.agent.can} note={asksFromAfar && t.agent.askRemote}>
        {view.capabilities.map((state) => (
          <GrantRow key={state.capability} agent={agent} state={state} />
        ))}
      </Section>
      <Folders agent={agent} />
      <div ref={reach}>
        <Reach agent={agent} />
      </div>
      <Credentials agent={agent} />
    </Page>
  );
}

function Folders({ agent }: { agent: AgentView }) {
  const share = (path: string, write: boolean) => send({ type: "share", agent: agent.key, folder: { path, write } });
  const pick = async () => {
    const path = await pickFolder(t.agent.pickFolder);
    if (path !== null) await share(path, agentNow(agent).grants.fs_write !== undefined);
  };
  const add = (
    <Button look="quiet" icon={FolderPlus} onClick={() => attempt(pick())}>
      {t.agent.share}
    </Button>
  );
  return (
    <Section title={t.agent.folders} note={t.agent.foldersNote} action={add}>
      {agent.folders.length === 0 && <p className="row muted">{t.agent.noFolders}</p>}
      {agent.folders.map(({ path, write }) => (
        <Row
          key={path}
          icon={<Tile icon={FolderClosed} />}
          title={<Text>{baseName(path)}</Text>}
          note={<Subject>{path}</Subject>}
          action={
            <>
              <Select
                label={t.agent.folderAccess(visible(baseName(path)))}
                value={write ? "write" : "read"}
                options={[
                  { value: "read", title: t.agent.readOnly },
                  { value: "write", title: t.agent.readWrite },
                ]}
                onChange={(access) => attempt(share(path, access === "write"))}
              />
              <IconButton
                icon={X}
                label={t.agent.unshare(visible(baseName(path)))}
                onClick={() => change({ type: "unshare", agent: agent.key, path })}
              />
            </>
          }
        />
      ))}
    </Section>
  );
}

function Reach({ agent }: { agent: AgentView }) {
  const shell = useView().capabilities.find(({ capability }) => capability === "shell");
  const [dialog, confirm] = useConfirm();
  const choose = (containment: Containment) => {
    const request = { type: "set_containment", agent: agent.key, containment } as const;
    if (containment !== "off") change(request);
    else
      confirm({
        title: t.agent.inputTitle(visible(agent.name)),
        body: t.agent.uncontainedBody,
        confirm: t.agent.uncontain,
        run: () => send(request),
      });
  };
  const options = keysOf(t.agent.containments).map((value) => ({ value, ...t.agent.containments[value] }));
  return (
    <Section title={t.agent.containment}>
      {shell && shell.limits.length > 0 && (
        <div className="row">
          <Limits of={shell} atContainment />
        </div>
      )}
      <Choice look="rows" label={t.agent.containment} value={agent.containment} options={options} onChange={choose} />
      {dialog}
    </Section>
  );
}
