import { move, transferableSymbol, valueSymbol } from "piscina";
import { type Plaintexts, sealAll } from "./seal.ts";

export default function sealAndHandBack(plaintexts: Plaintexts): unknown {
  const sealed = sealAll(plaintexts);
  return move({ [transferableSymbol]: [sealed.bytes, sealed.secrets], [valueSymbol]: sealed });
}
