// The API's records, as far as the page uses them, and the page's own. `/openapi.json` has the rest.

type Usage = { input_tokens: number; output_tokens: number; cost: number };
type Spent = Usage & { turns: number };
type Budget = { turns: number | null; tokens: number | null; cost: number | null };

type Thread = {
  id: string;
  name: string | null;
  agent: string;
  model: string | null;
  status: string;
  parked: string | null;
  parent: string | null;
  root: string;
  team: string | null;
  leads: string | null;
  budget: Budget | null;
  spent: Spent | null;
  usage: Usage;
  turns: number;
  last_turn: string | null;
  last_active: number | null;
  worktree: { branch: string } | null;
};

type Team = { id: string; name: string; lead: string; status: string };

type Task = {
  id: string;
  content: string;
  status: string;
  priority: string;
  depends_on: string[];
  assignee: string | null;
};

type Approval = {
  id: string;
  action: { title: string; detail: string };
  cut: boolean;
  expires_at: number;
};

type Fate = { state: string; turn?: string; reason?: string };
type Provenance = { thread: string; requests: string[]; turn: string | null };
type ItemHead = { id: string; kind: string; from: string; redelivered: boolean; outcome?: Provenance };
type ItemInfo = ItemHead & Fate & { text: string; wakes: boolean; admitted_at: number };

type TurnInfo = {
  envelope: {
    attempt: number;
    initiator: string;
    items: ItemHead[];
    covered: { item: string; covered_by: string }[];
  };
  model: string | null;
  started_at: number;
  end: { status: string; confirmed: boolean; text: string; usage: Usage; at: number } | null;
};

type StoredEvent = { seq: number; at: number } & (
  | { type: "item-admitted"; item: string; kind: string; from: string; wakes: boolean }
  | ({ type: "items-settled"; items: string[] } & Fate)
  | { type: "turn-started" | "items-steered" | "items-read"; turn: string; items: string[] }
  | { type: "progress"; turn: string; progress: { text?: string; tool?: string } }
  | { type: "turn-ended"; turn: string; status: string; cause: string | null }
  | { type: "turn-stalled"; turn: string }
  | { type: "thread-created" | "status-changed" | "settings-changed" | "session-lost"; thread: string }
  | { type: "session-failed"; thread: string; cause: string }
  | { type: "rate-limited"; agent: string; until: number }
  | { type: "agent-resumed"; agent: string }
  | { type: "approval-requested" | "approval-ended" }
  | { type: "team-created" | "team-closing" | "team-archived" | "task-changed"; team: string }
  | { type: "purged"; id: string }
);

type Link = "connecting" | "live" | "offline" | "locked";

/** An item, as the events tell of it. */
type Item = {
  id: string;
  kind: string;
  from: string;
  to: string;
  wakes: boolean;
  at: number;
  fate: Fate;
  /** When a turn took it, or it was dropped. */
  takenAt?: number;
  /** The turns that had it and did not complete. */
  tries: { turn: string; takenAt: number; until: number }[];
};

/** A turn, as the events tell of it. */
type Turn = { id: string; thread: string; start: number; end?: number; status: string };

/** A piece of what an agent said or did. */
type Line = { at: number; turn: string; kind: "text" | "tool" | "error"; text: string };

/** A line of the tree, and so a lane of the timeline. */
type Row = { id: string; depth: number; folds: boolean; thread?: Thread; team?: Team };

type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => unknown)>;
type View = { tag: string; attributes: Attributes; children: (View | string)[] };
type Content = View | string | number | null | undefined | false | Content[];
