import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Arrays;
import javax.management.Attribute;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanServer;
import javax.management.MalformedObjectNameException;
import javax.management.ObjectName;

/**
 * Runs a Kafka node, and serves the numeric attributes of its JMX beans. Usage: Meters HOST:PORT PROPERTIES.
 *
 * <p>Java's own JMX agent would also listen on every interface, and lets its callers run code.
 *
 * <p>A request is one line with an object name pattern. The answer is "refused REASON", or any number
 * of "value NAME ATTRIBUTE NUMBER" and then "end". Fields are separated by tabs.
 */
public final class Meters {
    private Meters() {}

    public static void main(String[] arguments) throws IOException {
        String[] address = arguments[0].split(":");
        ServerSocket listener = new ServerSocket(Integer.parseInt(address[1]), 0, InetAddress.getByName(address[0]));
        inBackground(() -> {
            while (!listener.isClosed()) {
                try {
                    Socket caller = listener.accept();
                    inBackground(() -> serve(caller));
                } catch (IOException e) {
                    return;
                }
            }
        });
        kafka.Kafka.main(new String[] {arguments[1]});
    }

    private static void inBackground(Runnable work) {
        Thread thread = new Thread(work, "kraftchaos-meters");
        thread.setDaemon(true);
        thread.start();
    }

    private static void serve(Socket caller) {
        try (caller; PrintWriter out = new PrintWriter(caller.getOutputStream(), false, UTF_8)) {
            String pattern = new BufferedReader(new InputStreamReader(caller.getInputStream(), UTF_8)).readLine();
            if (pattern != null) {
                answer(pattern, out);
            }
        } catch (IOException e) {
            // The caller has disconnected.
        }
    }

    private static void answer(String pattern, PrintWriter out) {
        MBeanServer beans = ManagementFactory.getPlatformMBeanServer();
        try {
            for (ObjectName name : beans.queryNames(new ObjectName(pattern), null)) {
                describe(beans, name, out);
            }
            out.print("end\n");
        } catch (MalformedObjectNameException e) {
            out.print("refused\t" + e.getMessage() + "\n");
        }
    }

    private static void describe(MBeanServer beans, ObjectName name, PrintWriter out) {
        try {
            String[] attributes = Arrays.stream(beans.getMBeanInfo(name).getAttributes()).map(MBeanAttributeInfo::getName).toArray(String[]::new);
            for (Attribute attribute : beans.getAttributes(name, attributes).asList()) {
                if (attribute.getValue() instanceof Number number) {
                    out.print("value\t" + name.toString().replace('\t', ' ') + "\t" + attribute.getName() + "\t" + number.doubleValue() + "\n");
                }
            }
        } catch (JMException e) {
            // The bean was removed after the query.
        }
    }
}
