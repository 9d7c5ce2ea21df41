/** write-fault-table.js writes this module from runtime/python/opening/known_faults.json. */

export const FAULTS: readonly {
  /** A row applies if each of these facts has one of the listed values. */
  readonly when: Readonly<Record<string, readonly unknown[]>>;
  readonly fault: string;
  readonly cure: string;
}[];
