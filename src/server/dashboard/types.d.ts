// The page's own types, and short names for the API's. Those are generated, in `openapi.d.ts`.

type Schemas = import("./openapi").components["schemas"];
type Approval = Schemas["Approval"];
type ItemState = Schemas["ItemState"];
type Provenance = Schemas["Provenance"];
type Spent = Schemas["Spent"];
type StoredEvent = Schemas["Event"];
type Task = Schemas["Task"];
type Team = Schemas["TeamInfo"];
type Thread = Schemas["ThreadInfo"];
type Usage = Schemas["Usage"];

// A call's route decides the types of its body and its answer.
type Paths = import("./openapi").paths;
type Method = "get" | "post";
type Json<T> = { content: { "application/json": T } };
type Route<M extends Method> = { [R in keyof Paths]: Paths[R][M] extends object ? R : never }[keyof Paths];
type Answer<M extends Method, R extends keyof Paths> = Paths[R][M] extends { responses: { 200: Json<infer T> } } ? T : never;
type Entry<R extends keyof Paths> = Answer<"get", R> extends { items: (infer T)[] } ? T : never;
type PostBody<R extends keyof Paths> = Paths[R]["post"] extends { requestBody?: Json<infer T> } ? T : never;

/** The state of the connection to the server. */
type Link = "connecting" | "live" | "offline" | "locked";

/** An item, as the events tell of it. */
type Item = {
  id: string;
  kind: Schemas["ItemKind"];
  from: string;
  to: string;
  wakes: boolean;
  at: number;
  fate: ItemState;
  /** When a turn took it, or it was dropped. */
  takenAt?: number;
  /** The turns that had it and did not complete. */
  tries: { turn: string; takenAt: number; until: number }[];
};

/** A turn, as the events tell of it. */
type Turn = { id: string; thread: string; start: number; end?: number; status: Schemas["TurnStatus"] | "running" };

/** A piece of what an agent said or did. */
type Line = { at: number; turn: string; kind: "text" | "tool" | "warning" | "error"; text: string };

/** A line of the tree, and so a lane of the timeline. */
type Row = { id: string; depth: number; folds: boolean; thread?: Thread; team?: Team };

type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => unknown)>;
type View = { tag: string; attributes: Attributes; children: (View | string)[] };
type Content = View | string | number | null | undefined | false | Content[];
