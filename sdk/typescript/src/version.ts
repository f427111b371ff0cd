/** Which runtimes this SDK works with: those of its own release, and all later ones. */

import { TeamwakeError } from "./errors.js";

/** This package's version. It is not read from `package.json`, which a bundle does not have. */
export const VERSION = "0.2.0";

export function checkVersion(what: string, found: string): void {
  if (found.localeCompare(VERSION, "en", { numeric: true }) < 0) {
    throw new TeamwakeError(
      "version_mismatch",
      `${what} is teamwake ${found}, and this SDK needs ${VERSION} or later; upgrade it`,
    );
  }
}
