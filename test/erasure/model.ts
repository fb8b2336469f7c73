export interface Scope {
  subject?: string;
  run_id?: string;
  trace_id?: string;
  artifact_id?: string;
}

interface Upload {
  run_id: string;
  text: string;
  trace_id?: string;
  subjects?: string[];
  derived_from?: string[];
  ttl_seconds?: number;
}

interface Item extends Upload {
  id: string;
  expires: number;
  state: "stored" | "expired" | "erased";
}

/** The rules of erasure, holds and expiry, in the plainest form, for comparison with the vault. */
export class Model {
  items: Item[] = [];
  holds = new Map<string, Scope>();
  #now = 0;
  #fences: Scope[] = [];
  /** For each erased subject, the artifacts that were there at its latest erasure. */
  #older = new Map<string, Item[]>();
  /** For each held erasure, what it has set aside, and the holds that it waits for. */
  #deferred: { items: Item[]; holds: string[] }[] = [];

  isReadable(item: Item) {
    return item.state === "stored";
  }

  refusal({ run_id, trace_id, subjects, derived_from }: Upload) {
    const closed = this.#fences.some((fence) => {
      const named = !fence.subject || subjects?.includes(fence.subject);
      return fence.run_id ? fence.run_id === run_id && named : fence.trace_id === trace_id && (named || !subjects);
    });
    const orphan = this.items.some(({ id, state }) => state === "erased" && derived_from?.includes(id));
    return closed || orphan ? "fenced" : undefined;
  }

  /** A refused upload has no id. It still tells whose its trace is. */
  upload(uploads: (Upload & { id?: string })[]) {
    for (const { id, ...upload } of uploads) {
      if (id)
        this.items.push({ ...upload, id, state: "stored", expires: this.#now + (upload.ttl_seconds ?? Infinity) });
    }
    for (const [subject, older] of this.#older) {
      const followed = (trace_id?: string) =>
        this.#fences.some((f) => f.subject === subject && f.trace_id === trace_id);
      const traces = uploads.filter((u) => u.trace_id && u.subjects?.includes(subject) && !followed(u.trace_id));
      const missed = older.filter(
        (item) => item.state !== "erased" && !item.subjects && traces.some((u) => u.trace_id === item.trace_id),
      );
      this.#fenceSubject(subject, missed);
      this.#eraseFrom(missed);
    }
  }

  erase(scope: Scope) {
    const seeds = this.items.filter((item) => this.#covers(scope, item));
    if (scope.subject) {
      this.#older.set(scope.subject, [...this.items]);
      this.#fenceSubject(scope.subject, seeds);
    } else if (!scope.artifact_id) this.#fences.push(scope);
    return this.#eraseFrom(seeds);
  }

  release(hold: string) {
    this.holds.delete(hold);
    const resumed = this.#deferred.filter(({ holds }) => holds.includes(hold));
    this.#deferred = this.#deferred.filter((erasure) => !resumed.includes(erasure));
    for (const { items } of resumed) this.#eraseFrom(items);
    this.tick(0);
  }

  tick(seconds: number) {
    this.#now += seconds;
    for (const item of this.items) {
      if (item.state === "stored" && item.expires <= this.#now && !this.#holdsOf(item).length) item.state = "expired";
    }
  }

  #covers({ subject, run_id, trace_id, artifact_id }: Scope, item: Item): boolean {
    if (!subject)
      return item.id === artifact_id || item.run_id === run_id || (!!trace_id && item.trace_id === trace_id);
    const links = item.subjects
      ? [item]
      : this.items.filter((each) => item.trace_id && each.trace_id === item.trace_id);
    return links.some(({ subjects }) => subjects?.includes(subject));
  }

  #holdsOf(item: Item) {
    return [...this.holds].flatMap(([id, scope]) => (item.state === "stored" && this.#covers(scope, item) ? id : []));
  }

  #fenceSubject(subject: string, items: Item[]) {
    for (const { run_id, trace_id } of items) {
      this.#fences.push({ subject, run_id }, ...(trace_id ? [{ subject, trace_id }] : []));
    }
  }

  #eraseFrom(seeds: Item[]) {
    const family = new Set(seeds);
    for (const { id } of family) for (const item of this.items) if (item.derived_from?.includes(id)) family.add(item);
    const matched = [...family].filter(this.isReadable).length;
    const held = [...family].filter((item) => this.#holdsOf(item).length > 0);
    for (const item of family) if (!held.includes(item)) item.state = "erased";
    this.#deferred.push({ items: held, holds: held.flatMap((item) => this.#holdsOf(item)) });
    return { matched, held: held.length, already_gone: family.size - matched };
  }
}
