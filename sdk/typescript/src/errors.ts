/** What calls throw, and what an agent can throw. */

/** A call or a tool has failed. `code` is stable, and the message is not. */
export class TeamwakeError extends Error {
  override name = "TeamwakeError";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export type FailureKind = "retryable" | "rate_limited" | "fatal" | "context_full";

/** Thrown by an agent to say what should follow. Anything else that it throws is `retryable`. */
export class ProviderError extends Error {
  override name = "ProviderError";

  private constructor(
    readonly kind: FailureKind,
    message: string,
    options?: ErrorOptions,
    readonly retryAfterMs?: number,
  ) {
    super(message, options);
  }

  /** The turn runs again after a backoff, until its attempts have run out. */
  static retryable(message: string, options?: ErrorOptions): ProviderError {
    return new ProviderError("retryable", message, options);
  }

  /** All threads of this agent wait, at least for `retryAfterMs`. No attempt is spent. */
  static rateLimited(
    message: string,
    options?: ErrorOptions & { retryAfterMs?: number },
  ): ProviderError {
    return new ProviderError("rate_limited", message, options, options?.retryAfterMs);
  }

  /** No attempt can work until somebody steps in. The thread parks, and its requests fail. */
  static fatal(message: string, options?: ErrorOptions): ProviderError {
    return new ProviderError("fatal", message, options);
  }

  /** The journal is cleared, and the turn runs again with a text that says how far it got. */
  static contextFull(message: string, options?: ErrorOptions): ProviderError {
    return new ProviderError("context_full", message, options);
  }
}
