// The only way to Rust, which owns all state.
import { Channel, invoke } from "@tauri-apps/api/core";
import { useSyncExternalStore } from "react";
import type { AgentView, Answer, ControlError, Reply, Request, View } from "./bindings";

export interface OpenedLink {
  text: string;
  relay: string | null;
}

/** Mirrors `State` in src-tauri/src/resident.rs. */
export interface State {
  view: View;
  stopKey: string | null;
  stopKeyOffered: boolean;
  installer: string | null;
  startAtLogin: boolean;
  home: string | null;
  link: OpenedLink | null;
}

let state: State;
const listeners = new Set<() => void>();

/** Resolves with the first state; later ones arrive through `useAppState`. */
export function connect(): Promise<void> {
  return new Promise((resolve, reject) => {
    const page = new Channel<State>((next) => {
      state = next;
      listeners.forEach((listener) => listener());
      resolve();
    });
    invoke("subscribe", { page }).catch(reject);
  });
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useAppState = () => useSyncExternalStore(subscribe, () => state);
export const useHome = () => useSyncExternalStore(subscribe, () => state.home);
export const useView = () => useAppState().view;

/** An agent as it is now. The one that a handler was made with can be old once a picker closes. */
export const agentNow = (agent: AgentView) => state.view.agents.find(({ key }) => key === agent.key) ?? agent;

const isControlError = (error: unknown): error is ControlError =>
  typeof error === "object" && error !== null && "kind" in error;

/** Why something failed. With the request's type, its kind is enough to word it in any language. */
export class Refusal extends Error {
  readonly kind: ControlError["kind"];
  readonly request: Request["type"] | undefined;

  constructor(error: unknown, request?: Request["type"]) {
    super(isControlError(error) || error instanceof Error ? error.message : JSON.stringify(error));
    this.kind = isControlError(error) ? error.kind : "failed";
    this.request = request;
  }
}

const asking = (type: Request["type"], reply: Promise<Reply>) =>
  reply.catch((error: unknown) => Promise.reject(new Refusal(error, type)));

export const send = (request: Request) => asking(request.type, invoke("request", { request }));

/** Sends a request that is answered by the named reply. */
export async function fetchReply<T extends Reply["type"]>(type: T, request: Request) {
  const reply = await send(request);
  if (reply.type !== type) throw new Error(`Expected ${type}, got ${reply.type}`);
  return reply as Extract<Reply, { type: T }>;
}

export const answer = (id: string, answer: Answer) => asking("answer", invoke("answer", { id, answer }));
export const pause = () => invoke<Reply>("pause");
export const pickFolder = (title: string) => invoke<string | null>("pick_folder", { title });
export const pickExportFile = (title: string, name: string) =>
  invoke<string | null>("pick_export_file", { title, name });
export const copy = (text: string) => invoke<null>("copy", { text });
export const setStartAtLogin = (on: boolean) => invoke<null>("set_start_at_login", { on });
export const dismissLink = () => invoke<null>("dismiss_link");
export const askForStopKey = () => invoke<null>("ask_for_stop_key");
export const putAside = () => invoke<null>("put_aside");
export const quit = () => invoke<null>("quit");
