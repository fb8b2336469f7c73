/** Background work. Every replica runs every job, so a job claims what it works on, and survives being cut off. */
export interface Job {
  name: string;
  everyMs: number;
  /** Does a bounded piece of work, and tells whether more is waiting now. */
  run(stop: AbortSignal): Promise<boolean>;
}
