import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';

/** `name` says what the bytes are for. They decrypt only under the name that they were encrypted with. */
export interface Cipher {
  encrypt(name: string, plain: Uint8Array): Buffer;
  /** Undefined for bytes that were altered, or encrypted with another key or name. */
  decrypt(name: string, encrypted: Uint8Array): Buffer | undefined;
}

// Encrypted bytes are: one byte for the format, a nonce, the body and, when encrypted, the tag.
const FORMAT = { plain: 0, aes256Gcm: 1 } as const;
const NONCE_BYTES = 12;
const HEADER_BYTES = 1 + NONCE_BYTES;
const TAG_BYTES = 16;
/** Drawing random bytes takes as long for a few hundred headers as for one. */
const HEADERS_PER_DRAW = 256;

let unused = Buffer.alloc(0);

function newHeader(format: number): Buffer {
  if (unused.length === 0) unused = randomBytes(HEADERS_PER_DRAW * HEADER_BYTES);
  const header = unused.subarray(0, HEADER_BYTES);
  unused = unused.subarray(HEADER_BYTES);
  return header.fill(format, 0, 1);
}

export const noCipher: Cipher = {
  encrypt: (_name, plain) => Buffer.concat([newHeader(FORMAT.plain), plain]),
  decrypt: (_name, encrypted) =>
    encrypted[0] === FORMAT.plain ? Buffer.from(encrypted.subarray(HEADER_BYTES)) : undefined,
};

export function createCipher(secret: string): Cipher {
  const key = Buffer.from(hkdfSync('sha256', secret, '', 'perdure aes-256-gcm 1', 32));
  return {
    encrypt(name, plain) {
      const header = newHeader(FORMAT.aes256Gcm);
      const cipher = createCipheriv('aes-256-gcm', key, header.subarray(1)).setAAD(Buffer.from(name));
      return Buffer.concat([header, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
    },
    decrypt(name, encrypted) {
      if (encrypted[0] !== FORMAT.aes256Gcm || encrypted.length < HEADER_BYTES + TAG_BYTES) return undefined;
      const decipher = createDecipheriv('aes-256-gcm', key, encrypted.subarray(1, HEADER_BYTES))
        .setAAD(Buffer.from(name))
        .setAuthTag(encrypted.subarray(-TAG_BYTES));
      const plain = decipher.update(encrypted.subarray(HEADER_BYTES, -TAG_BYTES));
      try {
        decipher.final();
        return plain;
      } catch {
        return undefined;
      }
    },
  };
}
