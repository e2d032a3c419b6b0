import { scratchOnServer, type ScratchMaker } from '../scratch';

export const SCRATCH_DATABASE: ScratchMaker = {
  make: (open, given) =>
    scratchOnServer(open, given, {
      create: (name) => `create database ${name} character set utf8mb4`,
      drop: (name) => `drop database ${name}`,
      moved: (connection, database) => ({ ...(connection as object), database }),
    }),
};
