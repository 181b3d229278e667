import java.io.ByteArrayInputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;

/** Sends requests to the model URL in args[0] with the JDK's default client, which offers h2c. */
public class PostDocuments {
    public static void main(String[] args) throws Exception {
        var settings = BodyPublishers.ofString("{\"architecture\": \"cbow\", \"min_count\": 1}");
        var sized = BodyPublishers.ofString("sized");
        var chunked = BodyPublishers.ofInputStream(() -> new ByteArrayInputStream("chunked".getBytes()));
        var continued = BodyPublishers.ofString("continued");
        var documentsUrl = args[0] + "/documents?wait=true";
        var client = HttpClient.newHttpClient();
        for (var request : new HttpRequest.Builder[] {
            createRequest(args[0]).PUT(settings),
            createRequest(documentsUrl).POST(sized),
            createRequest(documentsUrl).POST(chunked),
            createRequest(documentsUrl).expectContinue(true).POST(continued),
        }) {
            System.out.println(client.send(request.build(), BodyHandlers.ofString()).statusCode());
        }
    }

    static HttpRequest.Builder createRequest(String url) {
        return HttpRequest.newBuilder(URI.create(url)).header("Content-Type", "text/plain");
    }
}
