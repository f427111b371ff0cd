/** Deadlines. */

/** `setTimeout` fires at once if it is given more. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A signal that is aborted after a time, or along with others. Release it when the work is over. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly #timer: NodeJS.Timeout;
  readonly #released = new AbortController();

  constructor(ms: number, ...others: (AbortSignal | undefined)[]) {
    const abort = (reason: unknown): void => this.#controller.abort(reason);
    const late = (): void => abort(new Error("there was no answer in time"));
    this.#timer = setTimeout(late, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
    for (const other of others) {
      if (other?.aborted) abort(other.reason);
      other?.addEventListener("abort", () => abort(other.reason), {
        signal: this.#released.signal,
      });
    }
    this.signal.addEventListener("abort", () => this.release());
    if (this.signal.aborted) this.release();
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Counts the time anew. */
  renew(): void {
    this.#timer.refresh();
  }

  release(): void {
    clearTimeout(this.#timer);
    this.#released.abort();
  }
}

/** Whether the work has ended in time. It goes on if it has not. */
export async function endsWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  const deadline = new Deadline(ms);
  try {
    return await new Promise((resolve, reject) => {
      deadline.signal.addEventListener("abort", () => resolve(false));
      work.then(() => resolve(true), reject);
    });
  } finally {
    deadline.release();
  }
}
