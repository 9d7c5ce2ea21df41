/** write-shared-tables.js writes this module from the JSON files in runtime/python/opening. */

/** What a bundle from before 0.3.0 does not say, under its task and under "every task". */
export const RELEASED_FACTS: Readonly<Record<string, object>>;

export const FAULTS: readonly {
  /** A row applies if each of these facts has one of the listed values. */
  readonly when: Readonly<Record<string, readonly unknown[]>>;
  readonly fault: string;
  readonly cure: string;
}[];
