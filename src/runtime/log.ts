import winston from 'winston';
import type { Log } from '../kube/types.ts';

export const LOG_LEVELS = ['error', 'warn', 'info', 'debug'];

export function createLog(level: string, fields: object): Log {
  return winston.createLogger({
    level,
    defaultMeta: fields,
    format: winston.format.combine(winston.format.timestamp(), winston.format.json()),
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- winston types it as an interface
    transports: [new winston.transports.Console()],
  });
}
