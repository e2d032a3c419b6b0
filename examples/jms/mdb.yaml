name: jms
broker: ${BROKER_URL:-embedded}
datasource: ${DATABASE_URL:-sqlite:jms.db}
beans:
  Packer:
    module: ./listener.ts
    destination: /queue/parcels
  OtherPacker:
    module: ./listener.ts
    destination: /queue/parcels

  Archive:
    module: ./listener.ts
    destination: /topic/news
  Ticker:
    module: ./listener.ts
    destination: /topic/news
    subscription: { durable: false }

  Fraud:
    module: ./listener.ts
    destination: /topic/payments
    selector: amount > 1000 AND country <> 'NO'

  Quotes:
    module: ./quotes.ts
    destination: /queue/quotes
