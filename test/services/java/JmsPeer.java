import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HexFormat;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** A real JMS client over OpenWire: `JmsPeer URL ROLE QUEUE`. It prints each message it receives as a query string. */
public class JmsPeer {
  static final String TEXT = "Gr\u00fc\u00dfe \u6ce8\u6587 \ud83c\udf89 \0 end";
  static Session session;

  public static void main(String[] args) throws Exception {
    Connection connection = new ActiveMQConnectionFactory(args[0]).createConnection();
    try {
      connection.start();
      session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      Queue queue = session.createQueue(args[2]);
      switch (args[1]) {
        case "ask" -> ask(queue);
        case "answer" -> answer(queue, args[3], Integer.parseInt(args[4]));
        default -> throw new IllegalArgumentException(args[1]);
      }
    } finally {
      connection.close();
    }
  }

  /** Sends a text and a bytes message, and prints the reply to each. */
  static void ask(Queue queue) throws JMSException {
    Queue replies = session.createTemporaryQueue();
    MessageConsumer consumer = session.createConsumer(replies);
    BytesMessage bytes = session.createBytesMessage();
    bytes.writeBytes(new byte[] {0, (byte) 0xff, 0});
    for (Message message : new Message[] {session.createTextMessage(TEXT), bytes}) {
      message.setJMSCorrelationID("java:1");
      message.setJMSReplyTo(replies);
      message.setJMSType("Order");
      message.setStringProperty("note", "a:b\\c\n\u6ce8");
      message.setIntProperty("total", 42);
      message.setBooleanProperty("urgent", true);
      session.createProducer(queue).send(message);
      print(receive(consumer), message.getJMSMessageID());
    }
  }

  /** Prints each message that matches the selector, and answers those that have a reply address. */
  static void answer(Queue queue, String selector, int count) throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue, selector);
    for (int n = 0; n < count; n++) {
      Message request = receive(consumer);
      print(request, null);
      if (request.getJMSReplyTo() == null) continue;
      Message reply = session.createTextMessage(TEXT);
      reply.setJMSCorrelationID(request.getJMSCorrelationID());
      session.createProducer(request.getJMSReplyTo()).send(reply);
    }
  }

  static Message receive(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(30_000);
    if (message == null) throw new JMSException("No message came");
    return message;
  }

  static void print(Message message, String askedAs) throws JMSException {
    if (message instanceof TextMessage text) field("text", text.getText());
    if (message instanceof BytesMessage bytes) {
      byte[] body = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(body);
      field("bytes", HexFormat.of().formatHex(body));
    }
    field("askedAs", askedAs);
    field("JMSCorrelationID", message.getJMSCorrelationID());
    field("JMSReplyTo", message.getJMSReplyTo());
    field("JMSPriority", message.getJMSPriority());
    field("JMSExpiration", message.getJMSExpiration());
    field("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
    for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
      field((String) name, message.getObjectProperty((String) name));
    }
    System.out.println();
  }

  static void field(String name, Object value) {
    if (value == null) return;
    System.out.print(name + "=" + URLEncoder.encode(value.toString(), StandardCharsets.UTF_8) + "&");
  }
}
