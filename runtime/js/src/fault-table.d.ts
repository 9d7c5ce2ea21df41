/** The build writes this module from runtime/python/known_faults.json, with write-fault-table.js. */

export const FAULTS: readonly {
  /** A row applies if each of these facts has one of the listed values. */
  readonly when: Readonly<Record<string, readonly unknown[]>>;
  readonly fault: string;
  readonly cure: string;
}[];
