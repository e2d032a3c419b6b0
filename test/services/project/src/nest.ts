import { setTimeout as pause } from 'node:timers/promises';
import { Global, Inject, Injectable, Logger, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { InjectRepository, TypeOrmModule } from '@nestjs/typeorm';
import { deploy, type Application, type Message, type MessageDrivenContext } from 'mdb-container';
import { Column, Entity, PrimaryColumn, type Repository } from 'typeorm';

@Entity('invoices')
class Invoice {
  @PrimaryColumn() id!: string;
  @Column() total!: number;
}

/** Stands for any provider that needs time to get ready. */
@Injectable()
class Prices {
  private prices: Record<string, number> = {};

  async onModuleInit() {
    await pause(500);
    this.prices = { book: 12 };
  }

  of(item: string): number {
    if (item in this.prices) return this.prices[item]!;
    throw new Error(`${item} has no price`);
  }
}

@Injectable()
class Invoicing {
  constructor(
    @InjectRepository(Invoice) private readonly invoices: Repository<Invoice>,
    private readonly prices: Prices,
  ) {}

  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const { id, item } = message.json<{ id: string; item: string }>();
    await this.invoices.save({ id, total: 0 });
    await this.invoices.update(id, { total: this.prices.of(item) });
    ctx.log.info('Invoiced', { id });
  }
}

const descriptor = {
  name: 'invoicing',
  broker: process.env.BROKER_URL,
  datasource: process.env.DATABASE_URL,
  beans: { Invoicing: { module: Invoicing, destination: '/queue/sales', redelivery: { maxDeliveries: 1 } } },
};

const MDB = Symbol('mdb');

@Global()
@Module({
  providers: [{ provide: MDB, useFactory: () => deploy(descriptor, { start: false, logger: new Logger('mdb') }) }],
  exports: [MDB],
})
class MdbModule {}

const database = TypeOrmModule.forRootAsync({
  inject: [MDB],
  useFactory: (app: Application) => ({
    type: 'postgres',
    driver: {
      Pool: function () {
        return app.pool;
      },
    },
    entities: [Invoice],
  }),
});

@Module({ imports: [MdbModule, database, TypeOrmModule.forFeature([Invoice])], providers: [Prices, Invoicing] })
class ShopModule {
  constructor(
    @Inject(MDB) private readonly app: Application,
    private readonly invoicing: Invoicing,
  ) {}

  onApplicationBootstrap() {
    return this.app.start({ beans: { Invoicing: this.invoicing } });
  }

  onModuleDestroy() {
    return this.app.stop();
  }
}

/** Its messages are at the broker before the prices are loaded. */
@Injectable()
class EarlySales {
  constructor(@Inject(MDB) private readonly app: Application) {}

  async onModuleInit() {
    await this.app.send('/queue/sales', { id: 'unpriced', item: 'piano' });
    await this.app.send('/queue/sales', { id: 'early', item: 'book' });
  }
}

@Module({ providers: [EarlySales] })
class SalesModule {}

const nest = await NestFactory.createApplicationContext({ module: ShopModule, imports: [SalesModule] });
nest.enableShutdownHooks();
