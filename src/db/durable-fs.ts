import fs from "node:fs";
import { NodeFS } from "@electric-sql/pglite/nodefs";

/** The part of Emscripten's file system driver that is changed here. It is internal to PGlite, so tests watch it. */
interface Driver {
  tryFSOperation(operation: () => void): void;
  node_ops: {
    mknod(parent: unknown, name: string, mode: number, device: number): unknown;
    setattr(node: unknown, attributes: { mode?: number }): void;
  };
  stream_ops: { fsync?(stream: { nfd: number }): number };
}

const OTHERS = 0o077;

/** PGlite's own driver drops every fsync, and makes files that anyone can read. */
export class DurableFS extends NodeFS {
  override async init(...parameters: Parameters<NodeFS["init"]>): ReturnType<NodeFS["init"]> {
    const { emscriptenOpts } = await super.init(...parameters);
    const amend = (module: unknown): void => {
      const driver = (module as { NODEFS: Driver }).NODEFS;
      const { mknod, setattr } = driver.node_ops;
      driver.node_ops.mknod = (parent, name, mode, device) => mknod(parent, name, mode & ~OTHERS, device);
      driver.node_ops.setattr = (node, { mode, ...rest }) => setattr(node, { ...rest, mode: mode && mode & ~OTHERS });
      driver.stream_ops.fsync = (stream) => {
        driver.tryFSOperation(() => fs.fsyncSync(stream.nfd));
        return 0;
      };
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [...(emscriptenOpts.preRun ?? []), amend] } };
  }
}
