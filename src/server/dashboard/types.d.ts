// The page's own types, and short names for the API's. Those are generated, in the TypeScript SDK.

type Schemas = import("../../../sdk/typescript/src/openapi").components["schemas"];
type Approval = Schemas["Approval"];
type Entry = Schemas["Entry"];
type Item = Schemas["ItemInfo"];
type Job = Schemas["RequestInfo"];
type Provenance = Schemas["Provenance"];
type Question = Schemas["Question"];
type Spent = Schemas["Spent"];
type StoredEvent = Schemas["Event"];
type Task = Schemas["Task"];
type Team = Schemas["TeamInfo"];
type Thread = Schemas["ThreadInfo"];
type Timer = Schemas["Timer"];
type Turn = Schemas["TurnInfo"];
type Usage = Schemas["Usage"];

// A call's route decides the types of its body and its answer.
type Paths = import("../../../sdk/typescript/src/openapi").paths;
type Method = "get" | "post";
type Route<M extends Method> = import("../../../sdk/typescript/src/routes").Route<M>;
type Answer<M extends Method, R extends keyof Paths> = import("../../../sdk/typescript/src/routes").Answer<R, M>;
type Listed<R extends keyof Paths> = import("../../../sdk/typescript/src/routes").PageItem<R>;
type Query<R extends keyof Paths> = import("../../../sdk/typescript/src/routes").Query<R>;
/** The values for the placeholders of a route. */
type Ids = string | string[];
type PostBody<R extends keyof Paths> = import("../../../sdk/typescript/src/routes").Body<R>;

/** The state of the connection to the server. */
type Link = "connecting" | "live" | "offline" | "standby" | "locked";

/** What each kind of a thread's history holds. */
type Histories = { items: Item; turns: Turn; requests: Job; transcript: Entry };

/** The part of one history that has been read, newest first. `isWhole` says that nothing older is stored. */
type Feed<T> = { entries: T[]; isLoaded: boolean; isWhole: boolean; error?: string };

/** The latest entries of one or more feeds. `total` counts all that there have been, and `status` says why some may be missing. */
type Latest<T> = { entries: T[]; count: number; total: number; isWhole: boolean; status?: string };

/** What the timeline has of one thread. */
type Lane = { id: string; turns: Latest<Turn>; items: Latest<Item> };

type Tab = "jobs" | "messages" | "transcript" | "board" | "changes" | "workers";

/** Something that waits for the operator. */
type Alert = { id: string; state: string; title: Content; body?: Content; remedies: Content };

/** A line of the tree, and so a lane of the timeline. */
type Row = { id: string; depth: number; folds: boolean; thread?: Thread; team?: Team };

type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => unknown)>;
type View = { tag: string; attributes: Attributes; children: (View | string)[] };
type Content = View | string | number | null | undefined | false | Content[];
