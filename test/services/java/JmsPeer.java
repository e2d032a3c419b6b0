import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HexFormat;
import java.util.List;
import javax.jms.*;

/**
 * A real JMS client: `JmsPeer FACTORY URL`. Each line of input is a job, `NUMBER ROLE DESTINATION ARGUMENT...`, which
 * runs on a connection of its own. It answers `NUMBER ok|failed MESSAGE...`, with each message as a query string.
 */
public class JmsPeer {
  static final String TEXT = "Gr\u00fc\u00dfe \u6ce8\u6587 \ud83c\udf89 \0 end";
  final StringBuilder printed = new StringBuilder();
  Session session;

  public static void main(String[] args) throws Exception {
    Object factory = Class.forName(args[0]).getConstructor(String.class).newInstance(args[1]);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] job = Arrays.stream(line.split(" ", -1)).map(JmsPeer::decode).toArray(String[]::new);
      new Thread(() -> System.out.println(job[0] + " " + new JmsPeer().outcome((ConnectionFactory) factory, job))).start();
    }
    System.exit(0);
  }

  String outcome(ConnectionFactory factory, String[] job) {
    try {
      Connection connection = factory.createConnection();
      try {
        run(connection, job[1], job[2], Arrays.copyOfRange(job, 3, job.length));
      } finally {
        connection.close();
      }
      return "ok " + printed;
    } catch (Exception error) {
      return "failed " + error;
    }
  }

  void run(Connection connection, String role, String name, String[] args) throws JMSException {
    if (role.equals("subscribe")) connection.setClientID(args[0]);
    connection.start();
    session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    Destination at = destination(name);
    switch (role) {
      case "ask" -> ask(at);
      case "answer" -> answer(at, args[0], Integer.parseInt(args[1]));
      case "answerByMessageId" -> answerByMessageId(at, Integer.parseInt(args[0]));
      case "echo" -> echo(at, destination(args[0]), Integer.parseInt(args[1]));
      case "map" -> sendMap(at);
      case "send" -> send(at, args);
      case "request" -> request(at, args[0]);
      case "subscribe" -> session.createDurableSubscriber((Topic) at, args[1], args[2].isEmpty() ? null : args[2], false);
      default -> throw new IllegalArgumentException(role);
    }
  }

  Destination destination(String name) throws JMSException {
    return name.startsWith("/topic/") ? session.createTopic(name.substring(7)) : session.createQueue(name.substring(7));
  }

  /** Makes a message of a query string: its `kind` and `text`, and any other pair as a property. */
  Message build(String query) throws JMSException {
    java.util.Map<String, String> pairs = new java.util.HashMap<>();
    for (String pair : query.split("&")) pairs.put(decode(pair.split("=")[0]), decode(pair.split("=", 2)[1]));
    String kind = pairs.remove("kind"), text = pairs.remove("text");
    Message message = switch (kind == null ? "text" : kind) {
      case "map" -> session.createMapMessage();
      case "object" -> session.createObjectMessage(text);
      case "stream" -> session.createStreamMessage();
      case "none" -> session.createMessage();
      default -> session.createTextMessage(text);
    };
    if (message instanceof MapMessage map) map.setString("text", text);
    if (message instanceof StreamMessage stream) stream.writeString(text);
    for (String name : pairs.keySet()) message.setStringProperty(name, pairs.get(name));
    return message;
  }

  void send(Destination destination, String[] queries) throws JMSException {
    MessageProducer producer = session.createProducer(destination);
    for (String query : queries) {
      Message message = build(query);
      producer.send(message);
      field("askedAs", message.getJMSMessageID());
      printed.append(' ');
    }
  }

  void request(Destination queue, String query) throws JMSException {
    Message message = build(query);
    message.setJMSReplyTo(session.createTemporaryQueue());
    session.createProducer(queue).send(message);
    print(receive(session.createConsumer(message.getJMSReplyTo())), message.getJMSMessageID());
  }

  /** Takes all the requests first, and answers the last one first. */
  void answerByMessageId(Destination queue, int count) throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    List<TextMessage> requests = new ArrayList<>();
    while (requests.size() < count) requests.add(0, (TextMessage) receive(consumer));
    for (TextMessage request : requests) {
      Message reply = session.createTextMessage("re: " + request.getText());
      reply.setJMSCorrelationID(request.getJMSMessageID());
      session.createProducer(request.getJMSReplyTo()).send(reply);
    }
  }

  /** Sends a text and a bytes message, and prints the reply to each. */
  void ask(Destination queue) throws JMSException {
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
  void answer(Destination queue, String selector, int count) throws JMSException {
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

  /** Prints each message, and sends on a new one that is built from the Java values that it read. */
  void echo(Destination from, Destination to, int count) throws JMSException {
    MessageConsumer consumer = session.createConsumer(from);
    MessageProducer producer = session.createProducer(to);
    for (int n = 0; n < count; n++) {
      Message message = receive(consumer);
      print(message, null);
      Message copy;
      if (message instanceof BytesMessage bytes) {
        BytesMessage written = session.createBytesMessage();
        written.writeBytes(bodyOf(bytes));
        copy = written;
      } else copy = session.createTextMessage(((TextMessage) message).getText());
      copy.setJMSCorrelationID(message.getJMSCorrelationID());
      for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
        if (((String) name).matches("[a-z]\\w*")) copy.setStringProperty((String) name, message.getStringProperty((String) name));
      }
      producer.send(copy);
    }
  }

  void sendMap(Destination queue) throws JMSException {
    MapMessage map = session.createMapMessage();
    map.setString("version", "1.0");
    map.setString("note", " <\u6ce8> & \"\r\n\u0001\u2028");
    map.setString("empty", "");
    map.setInt("count", 3);
    map.setLong("account", 1234567890123456789L);
    map.setDouble("rate", 1.5e10);
    map.setBoolean("urgent", false);
    map.setChar("grade", 'A');
    map.setBytes("seal", new byte[] {0, (byte) 0xff});
    map.setObject("nothing", null);
    session.createProducer(queue).send(map);
    field("askedAs", map.getJMSMessageID());
  }

  static byte[] bodyOf(BytesMessage message) throws JMSException {
    message.reset();
    byte[] body = new byte[(int) message.getBodyLength()];
    message.readBytes(body);
    return body;
  }

  static Message receive(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(30_000);
    if (message == null) throw new JMSException("No message came");
    return message;
  }

  void print(Message message, String askedAs) throws JMSException {
    if (message instanceof TextMessage text) field("text", text.getText());
    if (message instanceof BytesMessage bytes) field("bytes", HexFormat.of().formatHex(bodyOf(bytes)));
    if (message instanceof MapMessage map) {
      for (Object name : Collections.list((Enumeration<?>) map.getMapNames())) {
        Object value = map.getObject((String) name);
        String shown = value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value);
        field("map." + name, value == null ? shown : value.getClass().getSimpleName() + " " + shown);
      }
    }
    if (message instanceof ObjectMessage) field("kind", "object");
    if (message instanceof StreamMessage stream) field("stream", stream.readString());
    field("askedAs", askedAs);
    field("JMSCorrelationID", message.getJMSCorrelationID());
    field("JMSReplyTo", message.getJMSReplyTo());
    field("JMSPriority", message.getJMSPriority());
    field("JMSExpiration", message.getJMSExpiration());
    field("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
    for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
      field((String) name, message.getObjectProperty((String) name));
    }
    printed.append(' ');
  }

  void field(String name, Object value) {
    if (value == null) return;
    printed.append(URLEncoder.encode(name, StandardCharsets.UTF_8) + "=" + URLEncoder.encode(value.toString(), StandardCharsets.UTF_8) + "&");
  }

  static String decode(String text) {
    return URLDecoder.decode(text, StandardCharsets.UTF_8);
  }
}
