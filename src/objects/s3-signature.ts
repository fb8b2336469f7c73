import { createHmac, hash } from "node:crypto";

export interface S3Credentials {
  accessKey: string;
  secretKey: string;
  region: string;
}

export type Header = readonly [name: string, value: string];
export type Signer = (method: string, path: string, checksum?: Header) => Record<string, string>;

const UNSIGNED = "UNSIGNED-PAYLOAD";

/**
 * AWS Signature Version 4, for requests without a query. The day's key is derived once and the body is covered by
 * its signed checksum header, so a request costs one short hash and one HMAC.
 */
export function createSigner(host: string, { accessKey, secretKey, region }: S3Credentials): Signer {
  let scope = "";
  let key: Buffer = Buffer.alloc(0);

  return (method, path, checksum) => {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
    const today = `${time.slice(0, 8)}/${region}/s3/aws4_request`;
    if (scope !== today) {
      scope = today;
      key = Buffer.from(`AWS4${secretKey}`);
      for (const part of scope.split("/")) key = createHmac("sha256", key).update(part).digest();
    }
    const signed: Header[] = [
      ["host", host],
      ["x-amz-content-sha256", UNSIGNED],
      ["x-amz-date", time],
    ];
    if (checksum) signed.push(checksum);
    signed.sort(([a], [b]) => (a < b ? -1 : 1));
    const names = signed.map(([name]) => name).join(";");
    const lines = signed.map(([name, value]) => `${name}:${value}\n`).join("");
    const request = hash("sha256", `${method}\n${path}\n\n${lines}\n${names}\n${UNSIGNED}`);
    const signature = createHmac("sha256", key).update(`AWS4-HMAC-SHA256\n${time}\n${scope}\n${request}`).digest("hex");
    const headers = Object.fromEntries(signed);
    headers.authorization = `AWS4-HMAC-SHA256 Credential=${accessKey}/${scope}, SignedHeaders=${names}, Signature=${signature}`;
    return headers;
  };
}
