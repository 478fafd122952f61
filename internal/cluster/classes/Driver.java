import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Lets a test drive Kafka's own client. Usage: Driver HOST BOOTSTRAP.
 *
 * <p>It prints the port on which it listens. Each connection is one client, and speaks the protocol
 * that the Go package internal/test/driver describes. The client is closed with its connection.
 */
public final class Driver {
    private static final HexFormat HEX = HexFormat.of();

    private final PrintWriter out;
    private final Map<String, Object> settings = new HashMap<>();
    private volatile boolean consuming;
    private Producer<byte[], byte[]> producer;
    private Consumer<byte[], byte[]> consumer;
    private Admin admin;

    private Driver(PrintWriter out, String bootstrap) {
        this.out = out;
        settings.put("bootstrap.servers", bootstrap);
    }

    public static void main(String[] arguments) throws IOException {
        try (ServerSocket listener = new ServerSocket(0, 0, InetAddress.getByName(arguments[0]))) {
            System.out.println("listening on " + arguments[0] + " port " + listener.getLocalPort() + ".");
            while (true) {
                Socket test = listener.accept();
                test.setTcpNoDelay(true);
                Driver driver = new Driver(new PrintWriter(test.getOutputStream(), false, UTF_8), arguments[1]);
                new Thread(() -> driver.serve(test)).start();
            }
        }
    }

    private void serve(Socket test) {
        // Calls run in order on a thread of their own, so that a blocked call cannot delay noticing a disconnect.
        ExecutorService calls = Executors.newSingleThreadExecutor();
        try (test) {
            BufferedReader in = new BufferedReader(new InputStreamReader(test.getInputStream(), UTF_8));
            for (String line; (line = in.readLine()) != null; ) {
                String[] call = line.split("\t", -1);
                consuming = call[1].equals("consume");
                calls.execute(() -> answer(call[0], () -> execute(call)));
            }
        } catch (IOException e) {
            // The test has disconnected.
        }
        consuming = false;
        calls.shutdownNow();
        if (producer != null) {
            producer.close(Duration.ZERO);
        }
        if (admin != null) {
            admin.close(Duration.ZERO);
        }
    }

    private void answer(String id, Callable<String> call) {
        try {
            String result = call.call();
            if (result != null) {
                reply(id, "ok", result);
            }
        } catch (Exception e) {
            fail(id, e instanceof ExecutionException ? e.getCause() : e);
        }
    }

    /** Returns the result, or null if it comes later. */
    private String execute(String[] call) throws ExecutionException, InterruptedException {
        switch (call[1]) {
            case "open" -> open(call);
            case "send" -> {
                send(call);
                return null;
            }
            case "leaders" -> {
                return leaders(call[2]);
            }
            case "default" -> {
                return String.valueOf(ProducerConfig.configDef().defaultValues().get(call[2]));
            }
            case "consume" -> consume(call[0], call[2]);
            case "stop" -> { }
            default -> throw new IllegalArgumentException("unknown call " + call[1]);
        }
        return "";
    }

    private void open(String[] call) {
        for (int i = 3; i < call.length; i++) {
            String[] setting = call[i].split("=", 2);
            settings.put(setting[0], setting[1]);
        }
        switch (call[2]) {
            case "producer" -> producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
            case "consumer" -> consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
            case "admin" -> admin = Admin.create(settings);
            default -> throw new IllegalArgumentException("unknown role " + call[2]);
        }
    }

    private void send(String[] call) {
        Integer partition = call[3].equals("-1") ? null : Integer.valueOf(call[3]);
        byte[] key = call[4].isEmpty() ? null : HEX.parseHex(call[4]);
        producer.send(new ProducerRecord<>(call[2], partition, key, HEX.parseHex(call[5])), (at, failure) -> {
            if (failure == null) {
                reply(call[0], "ok", at.partition() + " " + at.offset());
            } else {
                fail(call[0], failure);
            }
        });
    }

    private String leaders(String topic) throws ExecutionException, InterruptedException {
        List<Node> leaders;
        if (admin != null) {
            leaders = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().stream().map(p -> p.leader()).toList();
        } else {
            List<PartitionInfo> partitions = producer != null ? producer.partitionsFor(topic) : consumer.partitionsFor(topic);
            leaders = partitions.stream().sorted(Comparator.comparingInt(PartitionInfo::partition)).map(PartitionInfo::leader).toList();
        }
        return leaders.stream().map(node -> node == null ? "-1" : node.idString()).collect(Collectors.joining(" "));
    }

    private void consume(String id, String topic) {
        boolean autoCommit = !"false".equals(settings.get("enable.auto.commit"));
        try (Consumer<byte[], byte[]> member = consumer) {
            member.subscribe(List.of(topic));
            while (consuming) {
                Map<TopicPartition, OffsetAndMetadata> next = new HashMap<>();
                for (ConsumerRecord<byte[], byte[]> record : member.poll(Duration.ofMillis(100))) {
                    reply(id, "record", record.partition() + " " + record.offset() + " " + hex(record.key()) + " " + hex(record.value()));
                    next.put(new TopicPartition(topic, record.partition()), new OffsetAndMetadata(record.offset() + 1));
                }
                if (!autoCommit && !next.isEmpty()) {
                    commit(id, next);
                }
            }
        }
    }

    private void commit(String id, Map<TopicPartition, OffsetAndMetadata> next) {
        try {
            consumer.commitSync(next);
            next.forEach((partition, offset) -> reply(id, "committed", partition.partition() + " " + offset.offset()));
        } catch (KafkaException e) {
            // The records are read again, or a later commit covers them.
            System.out.println("a commit failed: " + e);
        }
    }

    private static String hex(byte[] bytes) {
        return bytes == null ? "" : HEX.formatHex(bytes);
    }

    private void fail(String id, Throwable failure) {
        StringBuilder text = new StringBuilder();
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            text.append(cause == failure ? "" : " Caused by ").append(cause.getClass().getSimpleName()).append(": ").append(cause.getMessage());
        }
        reply(id, "failed", text.toString().replaceAll("\\s+", " "));
    }

    private synchronized void reply(String id, String kind, String text) {
        out.print(id + "\t" + kind + "\t" + text + "\n");
        out.flush();
    }
}
