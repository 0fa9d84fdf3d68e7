import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.bouncycastle.mls.client.MLSClientImpl;

/** Serves BouncyCastle's interop service on loopback. Its own main class fixes the port. */
public final class Launcher {
    private static final int MAX_MESSAGE = 64 << 20;

    public static void main(String[] args) throws Exception {
        if (args.length != 1) {
            System.err.println("usage: Launcher PORT");
            System.exit(2);
        }
        int port = Integer.parseInt(args[0]);
        NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), port))
                .maxInboundMessageSize(MAX_MESSAGE)
                .addService(new MLSClientImpl())
                .build()
                .start()
                .awaitTermination();
    }
}
