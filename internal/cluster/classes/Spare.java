import com.yammer.metrics.core.MetricsRegistry;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.WatchService;
import java.time.Duration;
import java.util.List;
import kafka.Kafka;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.server.metrics.KafkaYammerMetrics;

/**
 * Warms its JVM on a throwaway server, and then becomes a Kafka node. Usage: Spare THROWAWAY_PROPERTIES NODE_PROPERTIES SIGNAL.
 *
 * <p>It prints "kraftchaos: warm after N ms" of processor time, and starts the node once the file SIGNAL exists.
 * If the warm-up fails, it exits without printing that line.
 */
public final class Spare {
    private Spare() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Path signal = Path.of(arguments[2]).toAbsolutePath();
        try (WatchService changes = signal.getFileSystem().newWatchService()) {
            signal.getParent().register(changes, StandardWatchEventKinds.ENTRY_CREATE);
            warmUp(arguments[0], signal);
            long used = ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO).toMillis();
            System.out.println("kraftchaos: warm after " + used + " ms");
            while (!Files.exists(signal)) {
                var changed = changes.take();
                changed.pollEvents();
                changed.reset();
            }
        }
        Kafka.main(new String[] {arguments[1]});
    }

    private static void warmUp(String properties, Path signal) {
        try {
            // Only an image can have added these.
            if (ManagementFactory.getRuntimeMXBean().getInputArguments().stream().anyMatch(a -> a.matches("-javaagent:.*|-Dcom.sun.management.*"))) {
                throw new IllegalStateException("an agent would see the throwaway server");
            }
            KafkaConfig config = KafkaConfig.fromProps(Kafka.getPropsFromArgs(new String[] {properties}), true);
            // A node that is wanted this early is up sooner without the throwaway server.
            if (!Files.exists(signal)) {
                KafkaRaftServer server = new KafkaRaftServer(config, Time.SYSTEM);
                server.startup();
                server.shutdown();
                server.awaitShutdown();
                forgetServer();
            }
        } catch (Throwable e) {
            e.printStackTrace();
            // The server's threads would keep the JVM alive.
            Runtime.getRuntime().halt(1);
        }
    }

    private static void forgetServer() throws InterruptedException {
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (thread != Thread.currentThread() && !thread.isDaemon()) {
                thread.join(1000);
                if (thread.isAlive()) {
                    throw new IllegalStateException("the throwaway server left the thread " + thread.getName());
                }
            }
        }
        // The registry is static, and its gauges refer to the server.
        MetricsRegistry meters = KafkaYammerMetrics.defaultRegistry();
        List.copyOf(meters.allMetrics().keySet()).forEach(meters::removeMetric);
        System.gc();
    }
}
